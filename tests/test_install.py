"""The package as users install it. Dependencies come from the running environment, so nothing large is fetched."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.helpers import ROOT, TINY, voxels

STORED = ROOT / "tests" / "stored"


def call(*words, cwd=None):
    result = subprocess.run([str(word) for word in words], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def wheel(source):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", source / "dist", source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        call("git", *words, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_it_trains_and_segments_beside_a_users_transforms_module(package, tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "demo", "runs", "*.egg-info")
    )
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    python, levelseg = (tmp_path / "env" / "bin" / name for name in ("python", "levelseg"))
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", package(source))
    shutil.rmtree(source)
    site = Path(call(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    work = tmp_path / "work"
    work.mkdir()
    (work / "transforms.py").write_text("raise SystemExit('the wrong transforms')\n")
    assert call(python, "-c", "import levelseg.transforms as t; print(t.__file__)", cwd=work).startswith(str(site))
    data = STORED / "format_1" / "phantoms"
    if package is wheel:
        shutil.copytree(STORED / "format_1" / "stopped", work / "run")
        assert "Resuming after step 205" in call(levelseg, "train", "run", data, "run", cwd=work)
        assert (site / "levelseg" / "nnunet" / "imported.yaml").exists()
    else:
        call(levelseg, "train", "kidney_ct", data, "run", "--recipe", "small", "--recipe", TINY, cwd=work)
        assert (work / "run" / "LICENSE").exists()
    call(python, "-m", "levelseg", "segment", "run", data / "case_00000", "out", cwd=work)
    assert voxels(work / "out" / "imaging_seg.nii.gz").shape == voxels(data / "case_00000" / "imaging.nii.gz").shape
