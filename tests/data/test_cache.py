import shutil

import nibabel as nib
import numpy as np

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
