import shutil

import nibabel as nib
import numpy as np
import pytest
from matplotlib.image import imread

from levelseg.csv_files import read_csv
from tests.helpers import levelseg, only_error, train, voxels, write


@pytest.fixture
def copy(data, tmp_path):
    return shutil.copytree(data, tmp_path / "data")


def rewrite(path, change, shift_mm=0):
    write(
        path,
        change(voxels(path)),
        nib.load(path).affine + nib.affines.from_matvec(np.zeros((3, 3)), [shift_mm] * 3) - np.diag([0, 0, 0, 1]),
    )


def test_each_case_is_described(data, tmp_path):
    assert levelseg("check", data, "--output", tmp_path) == 0
    rows = read_csv(tmp_path / "check.csv")
    assert [row["fold"] for row in rows] == list("012340")
    scan, labels = nib.load(data / "case_00002" / "imaging.nii.gz"), voxels(data / "case_00002" / "segmentation.nii.gz")
    assert (rows[2]["size"], rows[2]["axes"]) == ("×".join(map(str, scan.shape)), "".join(nib.aff2axcodes(scan.affine)))
    assert sorted(rows[2]["spacing_mm"].split("×")) == ["5", "5", "6"]
    assert (int(rows[2]["min_hu"]), int(rows[2]["max_hu"])) == (-1000, scan.get_fdata().max())
    assert float(rows[2]["tumour_ml"]) == pytest.approx((labels == 2).sum() * 0.15, abs=0.06)
    assert imread(tmp_path / "contact_sheet.png").std() > 0


def test_check_and_training_tell_the_same_problems_all_at_once(copy, tmp_path, capsys):
    rewrite(copy / "case_00001" / "imaging.nii.gz", lambda array: array + 1024)
    rewrite(copy / "case_00001" / "segmentation.nii.gz", lambda array: array * 3, shift_mm=20)
    (copy / "case_00002" / "imaging.nii.gz").unlink()
    for name in ("imaging.nii.gz", "segmentation.nii.gz"):
        nib.load(copy / "case_00000" / name).as_reoriented([[1, -1], [0, 1], [2, 1]]).to_filename(
            copy / "case_00004" / name
        )

    assert levelseg("check", copy, "--output", tmp_path / "check") == 1
    lines = capsys.readouterr().err.splitlines()
    expected = [
        "case_00001/imaging.nii.gz: is not in Hounsfield units",
        "case_00001/segmentation.nii.gz: must lie on the grid",
        "case_00001/segmentation.nii.gz: holds the value 3, 6",
        "case_00002/segmentation.nii.gz: has no scan",
        "case_00004/imaging.nii.gz: is the same scan as",
    ]
    assert all(part in line and "; " in line for part, line in zip(expected, lines, strict=True))
    assert train(copy, tmp_path / "run") == 1
    assert capsys.readouterr().err.splitlines() == lines
    assert not (tmp_path / "run").exists()


def test_a_group_may_not_cross_folds_and_folds_count_from_0(copy, tmp_path, capsys):
    def check(*folds):
        rows = (
            f"case_0000{n}/imaging.nii.gz,case_0000{n}/segmentation.nii.gz,a,{fold}\n" for n, fold in enumerate(folds)
        )
        (copy / "cases.csv").write_text("image,label,group,fold\n" + "".join(rows))
        return levelseg("check", copy, "--output", tmp_path / "check")

    assert check(0, 1) == 1
    assert "is in group a with case_00000, but in fold 1 and not 0" in only_error(capsys)
    assert check(5) == 1
    assert "folds run from 0 to 4" in only_error(capsys)


def test_empty_and_tumour_free_labels_are_trained_on_and_scored(copy, tmp_path):
    for case in ("case_00000", "case_00001"):
        rewrite(copy / case / "segmentation.nii.gz", np.zeros_like)
    rewrite(copy / "case_00002" / "segmentation.nii.gz", lambda array: np.minimum(array, 1))
    assert train(copy, tmp_path / "run") == 0
    found = voxels(tmp_path / "run" / "validation" / "case_00000_seg.nii.gz").any()
    assert float(read_csv(tmp_path / "run" / "validation" / "cases.csv")[0]["dice_kidney_and_tumour"]) == (not found)
