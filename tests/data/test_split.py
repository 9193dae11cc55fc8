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


@pytest.mark.parametrize(
    ("image", "label"),
    [("images{}/{}_0000.nii", "labels{}/{}.nii"), ("{}/{}/imaging.nii", "{}/{}/segmentation.nii")],
    ids=["nnU-Net", "folders"],
)
def test_a_test_set_beside_the_training_set_is_left_out(tmp_path, capsys, image, label):
    parts = ("Tr", "Ts", "Va") if image.startswith("images") else ("train", "test", "val")
    touch(tmp_path, *(each.format(part, f"a{number}") for number, part in enumerate(parts) for each in (image, label)))
    assert [case.image for case in Split(tmp_path, "all", FoldsByName()).training] == [
        tmp_path / image.format(parts[0], "a0")
    ]
    assert "Leaving out 2 cases of a test or validation set" in capsys.readouterr().out
    (tmp_path / "cases.csv").write_text(f"image,label\n{image.format(parts[1], 'a1')},{label.format(parts[1], 'a1')}\n")
    assert len(Split(tmp_path, "all", FoldsByName()).training) == 1


@pytest.mark.parametrize(
    "name", ["p0{}/201{}", "sub-0{}/ses-{}/ct", "sub-0{}_ses-{}", "Patient {}_{}", "1234{}/{}", "a/case_{}/{}"]
)
def test_the_scans_of_a_patient_who_is_named_in_their_paths_share_a_fold(tmp_path, name):
    touch(tmp_path, *(name.format(p, scan) + end for p in range(5) for scan in (1, 2) for end in (".nii", "_seg.nii")))
    folds = list(Split(tmp_path, 0, FoldsByName()).folds.values())
    assert folds[::2] == folds[1::2] and sorted(folds[::2]) == list(range(5))


@pytest.mark.parametrize(
    "names", [["4711081/a", "4711081/b"], ["20240101/a", "20240102/b"], ["12345/case_1", "23456/case_2"]]
)
def test_a_date_or_a_folder_of_many_patients_is_no_patient(tmp_path, names):
    touch(tmp_path, *(name + end for name in names for end in (".nii", "_seg.nii")))
    assert [case.group for case in Split(tmp_path, 0, FoldsByName()).folds] == [None, None]
