"""MONAI Label's packages, kept in a folder of their own so that their old pins hold nothing else back."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from levelseg.errors import LevelsegError, UsageError
from levelseg.files import exclusive, write_text
from levelseg.hashes import digest
from levelseg.terminal import say

# MONAI Label asks for SAM 2, MLflow and torchvision, and pydicom-seg for NumPy 1. The server uses none of those.
WITHOUT_DEPENDENCIES = ("monailabel==0.8.5", "pydicom-seg==0.4.1")
# What the server does import. pydicom-seg fails with pydicom 3, which later dicomweb-clients need.
IMPORTED = (
    "cachetools",
    "dicomweb-client[gcp]==0.59.3",
    "expiringdict",
    "fastapi",
    "girder-client",
    "itk-core",
    "jsonschema",
    "legacy-cgi; python_version >= '3.13'",
    "passlib",
    "psutil",
    "pydantic-settings",
    "pydicom==2.4.5",
    "pyjwt",
    "pynrrd",
    "python-multipart",
    "requests-toolbelt",
    "schedule",
    "timeloop",
    "uvicorn",
    "watchdog",
)


def default_folder() -> Path:
    """One for each Python environment, since it holds only what that one lacks."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "levelseg" / f"label-{digest([sys.prefix, sys.version, WITHOUT_DEPENDENCIES, IMPORTED])[:12]}"


def install(folder: Path, *more: str) -> None:
    """A virtual environment that sees this one's packages, so that torch is not fetched again."""
    if (folder / "installed").exists():
        return
    with exclusive(folder, "lock"):
        say(f"Installing MONAI Label into {folder}")
        shutil.rmtree(folder / "env", ignore_errors=True)
        venv.create(folder / "env", with_pip=True, symlinks=os.name != "nt")
        write_text(_place(folder, "purelib") / "levelseg.pth", "\n".join(site.getsitepackages()))
        pip = [str(_place(folder, "scripts") / "python"), "-m", "pip", "install", "--quiet", "--no-warn-conflicts"]
        for words in ([*IMPORTED, *more], ["--no-deps", *WITHOUT_DEPENDENCIES]):
            if subprocess.run([*pip, "--disable-pip-version-check", "--no-compile", *words]).returncode:
                raise LevelsegError("pip could not install MONAI Label; see above")
        write_text(folder / "installed", "")


def packages(folder: Path) -> str:
    """What goes at the front of `sys.path`."""
    if not (folder / "installed").exists():
        raise UsageError("MONAI Label is not installed yet; add --install to fetch it, once")
    return str(_place(folder, "purelib"))


def _place(folder: Path, name: str) -> Path:
    return Path(sysconfig.get_path(name, "venv", {"base": folder / "env"}))
