"""The manual's commands and Python, page by page, on phantoms. Only the size of each training is changed."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from benchmarks.label_server import Server
from levelseg.phantoms.frames import save_frames
from tests.frames.helpers import RECIPES as FRAME_RECIPES
from tests.frames.helpers import train as train_on_frames
from tests.helpers import ROOT, TINY, bundle_command, levelseg

BLOCK = re.compile(r"^```(sh|bash|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if BLOCK.search(page.read_text())]
# These install, or need other machines. The benchmarks' page takes hours.
NOT_RUN = ("make", "pip", "ssh", "srun")
SHORTER = {
    "demo": ["--time_budget", "5s"],
    "study": ["--recipe", "small", "--recipe", TINY, "--max_steps", 2, "--seeds", 1, "--folds", 0],
    "localise": ["--localiser_steps", 20, "--most_scans", 4],
}


def commands_of(block):
    """As bash splits them, with the optional parts of a synopsis left out."""
    catch = "".join(
        f"{name}() {{ printf '%s\\0' {name} \"$@\"; echo; }}\n" for name in ("levelseg", "python", "torchrun", *NOT_RUN)
    )
    script = re.sub(r" \[--[^]]*\]", "", block).replace("RUN RUN...", "RUN OTHER_RUN")
    printed = subprocess.run(["bash", "-ec", catch + script], capture_output=True, text=True, check=True).stdout
    return [line.split("\0")[:-1] for line in printed.splitlines()]


def run_levelseg(words, data):
    command = words[0]
    if command == "download":  # Its own tests have a server for it.
        shutil.copytree(data, words[2])
    elif command == "serve":
        with Server("-m", "levelseg", *words, "--port", 0) as server:
            assert server.client().info()["labels"]
    else:
        # The stored nnU-Net model is poor, and a localiser may rightly be refused for missing its stray parts.
        assert levelseg(*as_shorter(words)) in ((0, 1) if command == "localise" else (0,)), words


def as_shorter(words):
    if words[0] == "import-nnunet":
        shutil.copytree(ROOT / "tests" / "stored" / "nnunet" / "plain", words[1])
        shutil.rmtree(words[2])
    if words[0] != "train":
        return [*words, *SHORTER.get(words[0], ())]
    shutil.rmtree(words[3], ignore_errors=True)
    recipes = {"kidney_ct": ["--recipe", "small", "--recipe", TINY], "capsule_endoscopy": FRAME_RECIPES}
    return [*words, *recipes.get(words[1], ["--localiser_steps", 0]), "--max_steps", 2]


def run_other(program, words):
    if program == "torchrun":
        call = ["-m", "torch.distributed.run", "--local_addr", "127.0.0.1", *words[:5]]
        subprocess.run([sys.executable, *call, *map(str, as_shorter(words[5:])), "--batch_size", "2"], check=True)
    elif program == "python":
        if "training" in words:
            shutil.rmtree("RUN")
        result = bundle_command(*words[2:], *["--max_steps", 2] * ("training" in words))
        assert result.returncode == 0, result.stderr


def lay_out(page, data, run, short_run):
    """What a page's names stand for."""
    if page.name == "capsule.md":
        save_frames(Path("DATA"), range(30), size=64)
        shutil.copytree("DATA", "STUDY")
        assert train_on_frames("DATA", "OTHER_RUN", "--model", "albunet") == 0
        return
    sources = dict.fromkeys(("DATA", "SCANS", "TRUTH", "STUDIES", "FOLDER", "PREDICTIONS"), data)
    sources |= dict.fromkeys(("RUN", "runs/fold_0", "runs/fold_1", "runs/fold_2"), run)
    for name, source in (sources | {"OTHER_RUN": short_run, "bundles": ROOT / "bundles"}).items():
        shutil.copytree(source, name)
    shutil.copyfile(data / "case_00000" / "imaging.nii.gz", "scan.nii.gz")


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "measurements.md"], ids=lambda page: page.name)
def test_a_pages_commands_work(page, data, run, short_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    lay_out(page, data, run, short_run)
    shape = 8, 8, 8
    names = {"logits": torch.randn(1, 3, *shape), "labels": torch.randint(3, (1, 1, *shape))}
    names["image"] = torch.randn(1, 1, *shape)
    for language, block in BLOCK.findall(page.read_text()):
        if language == "python":
            for archive in Path().glob("*.zip"):
                shutil.unpack_archive(archive)
            exec(block, names)
            continue
        for program, *words in commands_of(block):
            run_levelseg(words, data) if program == "levelseg" else run_other(program, words)
        shutil.rmtree("OUT", ignore_errors=True)
