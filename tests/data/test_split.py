from collections import Counter

import pytest

from levelseg.config.workflow import build
from levelseg.data import FoldsByName, Split
from levelseg.errors import UsageError
from tests.helpers import CONFIGS, touch

PUBLISHED_FOLD_0 = [1, 2, 8, 10, 12, 14, 16, 17, 21, 28, 38, 46, 48, 54, 72, 74, 79, 83, 87, 92, 98, 99, 110, 111, 127]
PUBLISHED_FOLD_0 += [129, 132, 134, 141, 147, 151, 157, 164, 168, 175, 177, 182, 183, 191, 195, 209]


def add_cases(root, numbers):
    touch(root, *(f"case_{number:05}/{name}.nii.gz" for number in numbers for name in ("imaging", "segmentation")))


def numbers(cases):
    return [int(case.name[-5:]) for case in cases]


def test_reference_has_the_published_fold_0(tmp_path):
    add_cases(tmp_path, range(210))
    split = build([CONFIGS / "train.yaml", CONFIGS / "reference.yaml"], {"dataset_dir": tmp_path}, "split")
    assert numbers(split.validation) == PUBLISHED_FOLD_0
    assert set(range(210)) - set(numbers(split.training)) == {*PUBLISHED_FOLD_0, 15, 23, 37, 68, 125, 133}


def test_other_recipes_drop_no_case_for_its_name_and_deal_evenly(tmp_path):
    add_cases(tmp_path, range(210))
    split = build([CONFIGS / "train.yaml"], {"dataset_dir": tmp_path}, "split")
    assert Counter(split.folds.values()) == dict.fromkeys(range(5), 42)


def test_old_cases_keep_their_folds(tmp_path):
    add_cases(tmp_path, range(3, 40, 3))
    before = Split(tmp_path, 0, FoldsByName()).folds
    add_cases(tmp_path, range(60))
    assert before.items() <= Split(tmp_path, 0, FoldsByName()).folds.items()


def test_one_case_trains_only_with_fold_all(tmp_path):
    add_cases(tmp_path, [0])
    assert numbers(Split(tmp_path, "all", FoldsByName()).training) == [0]
    with pytest.raises(UsageError, match="none to train on; use --fold all"):
        _ = Split(tmp_path, 0, FoldsByName()).training
    with pytest.raises(UsageError, match="no case to validate on; use --fold all"):
        _ = Split(tmp_path, 1, FoldsByName()).validation
