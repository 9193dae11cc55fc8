from pathlib import Path

import pytest

from tests.helpers import REAL_CT, ROOT, levelseg

CONFIGS = ROOT / "bundles" / "capsule_endoscopy" / "configs"
RECIPES = ("--recipe", "small", "--recipe", Path(__file__).with_name("tiny.yaml"))
STORED_RUN = ROOT / "tests" / "stored" / "format_1_frames" / "run"
REAL_FRAMES = REAL_CT.with_name("capsule")

needs_real_frames = pytest.mark.skipif(not REAL_FRAMES.is_dir(), reason="the real frames are absent")


def train(data, run, *options):
    return levelseg("train", "capsule_endoscopy", data, run, *RECIPES, *options)
