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
    parts = ("Tr", "Ts", "Va") if image.startswith("images") else ("train", "TestDataset", "holdout")
    touch(tmp_path, *(each.format(part, f"a{number}") for number, part in enumerate(parts) for each in (image, label)))
    assert [case.image for case in Split(tmp_path, "all", FoldsByName()).training] == [
        tmp_path / image.format(parts[0], "a0")
    ]
    assert "Leaving out 2 cases of a test or validation set" in capsys.readouterr().out
    (tmp_path / "cases.csv").write_text(f"image,label\n{image.format(parts[1], 'a1')},{label.format(parts[1], 'a1')}\n")
    assert len(Split(tmp_path, "all", FoldsByName()).training) == 1


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        *("p0{0}/201{1}", "sub-0{0}/ses-{1}/ct", "sub-0{0}_ses-{1}", "Patient {0}_{1}", "patient0{0}-v{1}"),
        *("1234{0}/1234{0}_2019031{1}", "1234{0}/series_30{1}", "a/case_{0}/{1}", "patient_{0}/201{1}/venous_1"),
    ],
)
def test_the_scans_of_a_patient_who_is_named_in_their_paths_share_a_fold(tmp_path, name, listed):
    scans = [f"data/{name.format(patient, scan)}" for patient in range(5) for scan in (1, 2)]
    touch(tmp_path, "lists/a.csv", *(scan + end for scan in scans for end in (".nii", "_seg.nii")))
    rows = (f"{number},../{scan}.nii,../{scan}_seg.nii\n" for number, scan in enumerate(scans))
    (tmp_path / "lists/a.csv").write_text("case,image,label\n" + "".join(rows))
    folds = list(Split(tmp_path / ("lists/a.csv" if listed else "data"), 0, FoldsByName()).folds.values())
    assert folds[::2] == folds[1::2] and sorted(folds[::2]) == list(range(5))


def test_a_patients_first_scan_may_have_no_ending(tmp_path):
    touch(tmp_path, *(name + end for name in ("Patient_1", "Patient_1_late") for end in (".nii", "_seg.nii")))
    assert {case.group for case in Split(tmp_path, 0, FoldsByName()).folds} == {"patient_1"}


@pytest.mark.parametrize("name", ["4711081/a", "20240101/a", "240115/kid_001", "12345/case_1", "pt1/case_00000"])
def test_a_date_or_a_folder_of_many_patients_is_no_patient(tmp_path, name):
    touch(tmp_path, f"{name}.nii", f"{name}_seg.nii")
    assert [case.group for case in Split(tmp_path, 0, FoldsByName()).folds] == [None]
