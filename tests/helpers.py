"""What tests of several parts need."""

import signal
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import torch
from hypothesis import strategies as st

from levelseg.commands.main import main
from levelseg.labels import LabelScheme
from levelseg.runs import Run

ROOT = Path(__file__).parents[1]
CONFIGS = ROOT / "bundles" / "kidney_ct" / "configs"
TINY = Path(__file__).with_name("tiny.yaml")
REAL_CT = ROOT.parent / "shared" / "data" / "ct"
SCHEME = LabelScheme(
    {"background": 0, "kidney": 1, "tumour": 2}, {"kidney_and_tumour": ["kidney", "tumour"], "tumour": ["tumour"]}
)

needs_real_ct = pytest.mark.skipif(not REAL_CT.is_dir(), reason="the real scans are absent")
orientations = st.builds(
    lambda order, flips: np.column_stack([order, flips]),
    st.permutations([0, 1, 2]),
    st.tuples(*[st.sampled_from([1, -1])] * 3),
)


def levelseg(*words):
    return main([str(word) for word in words])


def train(data, run, *options):
    return levelseg("train", "kidney_ct", data, run, "--recipe", "small", "--recipe", TINY, *options)


def weights(run):
    return torch.load(run / "models" / "model.pt", weights_only=True)


def assert_same_training(one, other):
    torch.testing.assert_close(weights(one), weights(other), rtol=0, atol=0)
    assert Run(one).history() == Run(other).history()
    assert torch.load(Run(one).checkpoint)["history"] == torch.load(Run(other).checkpoint)["history"]


def signal_at(patch, owner, method, call, number=signal.SIGTERM):
    original, calls = getattr(owner, method), []

    def signalling(*arguments):
        calls.append(None)
        if len(calls) == call:
            signal.raise_signal(number)
        return original(*arguments)

    patch.setattr(owner, method, signalling)


def bundle_command(*words, **settings):
    command = [sys.executable, "-m", "monai.bundle", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, **settings)


def voxels(path):
    return np.asarray(nib.load(path).dataobj)


def write(path, array, affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(array, np.diag([2.0, 2.0, 3.0, 1.0]) if affine is None else affine).to_filename(path)
    return path


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"")


def small_ct(shape=(12, 10, 8)):
    array = np.random.default_rng(0).integers(-120, 200, shape).astype(np.int16)
    array[:2] = -1000
    return array


def only_error(capsys):
    """The one line that a refusal prints."""
    (line,) = capsys.readouterr().err.splitlines()
    return line
