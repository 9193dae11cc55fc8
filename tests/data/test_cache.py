import shutil
import sys

import nibabel as nib
import numpy as np
import pytest

from levelseg.config.workflow import build
from levelseg.data import Folder
from tests.helpers import CONFIGS, TINY, voxels, write


def prepare(root, **overrides):
    cache = build(
        [CONFIGS / "train.yaml", CONFIGS / "small.yaml", TINY], {"cache_dir": root / "cache", **overrides}, "cache"
    )
    return cache.prepare(*Folder(root / "data").pair().cases)


def test_an_entry_is_shared_until_a_file_or_the_preprocessing_changes(data, tmp_path):
    shutil.copytree(data / "case_00000", tmp_path / "data" / "a")
    first = prepare(tmp_path)
    assert prepare(tmp_path, seed=1, loss="baseline") == first
    assert prepare(tmp_path, window_hu=[-79, 200]).load()["image"].max() < first.load()["image"].max()

    label = tmp_path / "data" / "a" / "segmentation.nii.gz"
    write(label, np.minimum(voxels(label), 1), nib.load(label).affine)
    assert (first.load()["label"].max(), prepare(tmp_path).load()["label"].max()) == (2, 1)


def test_foreground_samples_lie_in_their_classes(data, tmp_path):
    shutil.copytree(data / "case_00000", tmp_path / "data" / "a")
    case = prepare(tmp_path).load()
    assert [set(case["label"][0][tuple(samples.T)]) for samples in case["foreground"]] == [{1}, {2}]


@pytest.mark.parametrize("function", [{"_target_": "own_step.change", "_mode_": "callable"}, "$change"])
def test_editing_a_transform_of_ones_own_makes_a_new_entry(data, tmp_path, monkeypatch, function):
    shutil.copytree(data / "case_00000", tmp_path / "data" / "a")
    monkeypatch.syspath_prepend(tmp_path)
    step = {"_target_": "Lambdad", "keys": "image", "func": function}
    keys = {"+preprocessing#transforms": [step], "+imports": ["$from own_step import change"]}
    images = []
    for factor in ("1", "-1"):
        (tmp_path / "own_step.py").write_text(f"def change(image):\n    return image * {factor}\n")
        images.append(prepare(tmp_path, **keys).load()["image"])
        del sys.modules["own_step"]
    np.testing.assert_array_equal(images[0], -images[1])


@pytest.mark.parametrize("kept_bytes", [None, 0, 1000])
def test_a_damaged_entry_is_made_again(data, tmp_path, kept_bytes):
    shutil.copytree(data / "case_00000", tmp_path / "data" / "a")
    whole = (file := prepare(tmp_path).folder / "image.npy").read_bytes()
    file.unlink() if kept_bytes is None else file.write_bytes(whole[:kept_bytes])
    prepare(tmp_path)
    assert file.read_bytes() == whole
