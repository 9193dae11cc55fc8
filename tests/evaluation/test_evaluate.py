import shutil

import nibabel as nib
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.metrics import compute_dice

from levelseg.csv_files import read_csv, write_csv
from levelseg.evaluation.dice import dice
from levelseg.files import read_json
from tests.helpers import REAL_CT, levelseg, needs_real_ct, only_error, write


def blocks(kidney, tumour):
    labels = np.zeros((10, 4, 4), np.uint8)
    labels[kidney], labels[tumour] = 1, 2
    return labels


@given(st.integers(0, 999), st.floats(0, 1), st.floats(0, 1))
def test_dice_equals_monais(seed, one_share, other_share):
    one, other = np.random.default_rng(seed).random((2, 5, 4, 3)) < [[[[one_share]]], [[[other_share]]]]
    expected = compute_dice(torch.tensor(one)[None, None], torch.tensor(other)[None, None], ignore_empty=False)
    assert dice(one, other) == dice(other, one) == pytest.approx(expected.item())


def test_the_challenges_dice_by_hand(tmp_path):
    nothing = np.s_[0:0]
    write(tmp_path / "truth" / "a.nii.gz", blocks(np.s_[0:4], np.s_[4:6]))
    shifted = nib.load(write(tmp_path / "masks" / "a.nii.gz", blocks(np.s_[2:5], np.s_[5:6])))
    shifted.as_reoriented([[2, -1], [0, 1], [1, -1]]).to_filename(tmp_path / "masks" / "a.nii.gz")
    write(tmp_path / "truth" / "b.nii.gz", blocks(np.s_[0:4], nothing))
    write(tmp_path / "masks" / "b.nii.gz", blocks(nothing, nothing))
    assert levelseg("evaluate", tmp_path / "masks", tmp_path / "truth", tmp_path / "out") == 0
    rows = read_csv(tmp_path / "out" / "cases.csv")
    scores = [[float(row[f"dice_{name}"]) for name in ("kidney_and_tumour", "tumour", "kidney")] for row in rows]
    np.testing.assert_allclose(scores, [[8 / 10, 2 / 3, 4 / 7], [0, 1, 0]], atol=1e-6)
    summary = read_json(tmp_path / "out" / "summary.json")
    assert summary["mean"]["dice_mean"] == pytest.approx((0.4 + 2 / 3) / 2)
    assert summary["mean_with_empty"]["dice_mean"] == pytest.approx((0.4 + 5 / 6) / 2)
    assert summary["empty"]["tumour"] == {"in_both": 1, "in_truth": 0, "in_prediction": 0}
    assert summary["empty"]["kidney_and_tumour"]["in_prediction"] == 1
    assert [rows[1][f"{metric}_tumour"] for metric in ("surface_dice", "iou", "hd95_mm")] == ["1", "1", ""]
    assert [rows[1][f"{metric}_kidney_and_tumour"] for metric in ("surface_dice", "hd95_mm")] == ["0", ""]
    assert (float(rows[0]["iou_tumour"]), float(rows[0]["volume_error_ml_tumour"])) == (0.5, -0.192)


def test_a_missing_or_misplaced_mask_is_an_error(tmp_path, capsys):
    labels = blocks(np.s_[0:4], np.s_[4:6])
    for path in ("truth/a.nii", "truth/b.nii", "masks/a.nii"):
        write(tmp_path / path, labels)
    assert levelseg("evaluate", tmp_path / "masks", tmp_path / "truth", tmp_path / "out") == 1
    assert "no mask for 1 of the 2 cases" in only_error(capsys)
    write(tmp_path / "masks" / "b.nii", labels, np.eye(4))
    assert levelseg("evaluate", tmp_path / "masks", tmp_path / "truth", tmp_path / "out") == 1
    assert "b.nii: must lie on the grid" in only_error(capsys)
    assert not (tmp_path / "out").exists()


def test_it_repeats_the_runs_own_score_and_marks_training_cases(run, data, tmp_path):
    assert levelseg("segment", run, data, tmp_path / "masks") == 0
    assert levelseg("evaluate", tmp_path / "masks", data, tmp_path / "out") == 0
    held_out = [row for row in read_csv(tmp_path / "out" / "cases.csv") if row["training_case"] == "False"]
    assert held_out == read_csv(run / "validation" / "cases.csv")


@needs_real_ct
def test_two_real_annotations_agree_as_recorded(tmp_path):
    assert levelseg("evaluate", REAL_CT / "kits23_labels_3mm", REAL_CT / "kits19_3mm", tmp_path) == 0
    scores = [
        [float(row["dice_kidney_and_tumour"]), float(row["dice_tumour"])] for row in read_csv(tmp_path / "cases.csv")
    ]
    np.testing.assert_allclose(scores, [[0.965, 0.894], [0.963, 0.693]], atol=5e-4)


def test_a_models_masks_are_truth_only_once_corrected_and_then_not_the_models(run, data, tmp_path, capsys):
    scans = shutil.copytree(data, tmp_path / "scans", ignore=shutil.ignore_patterns("segmentation*"))
    assert levelseg("segment", run, scans, scans) == levelseg("segment", run, data, tmp_path / "masks") == 0
    assert levelseg("evaluate", tmp_path / "masks", scans, tmp_path / "out") == 1
    assert "nobody has corrected" in only_error(capsys)

    shutil.copy(data / "case_00000" / "segmentation.nii.gz", scans / "case_00000" / "imaging_seg.nii.gz")
    assert levelseg("evaluate", tmp_path / "masks", scans, tmp_path / "out") == 0
    assert read_csv(tmp_path / "out" / "cases.csv") == read_csv(run / "validation" / "cases.csv")[:1]
    assert levelseg("evaluate", scans, data, tmp_path / "out") == 0
    assert [row["edited"] for row in read_csv(tmp_path / "out" / "cases.csv")] == ["True"] + ["False"] * 5
    assert "Not the model's score" in capsys.readouterr().out


def test_one_cases_folder_pairs_with_its_one_mask(run, data, tmp_path):
    assert levelseg("segment", run, data / "case_00000", tmp_path / "masks") == 0
    assert levelseg("evaluate", tmp_path / "masks", data / "case_00000", tmp_path / "out") == 0
    assert read_csv(tmp_path / "out" / "cases.csv") == read_csv(run / "validation" / "cases.csv")[:1]


def test_other_peoples_results_and_a_runs_own_are_not_replaced(run, data, tmp_path):
    (tmp_path / "summary.json").write_text("{}")
    assert [levelseg("evaluate", data, data, out) for out in (tmp_path, run / "validation")] == [2, 2]
    assert (tmp_path / "summary.json").read_text() == "{}"


@pytest.mark.parametrize(("command", "name"), [("evaluate", "cases.csv"), ("check", "check.csv")])
def test_a_table_is_written_anew_unless_it_holds_notes(data, tmp_path, capsys, command, name):
    words = [command, data, data if command == "evaluate" else "--output", tmp_path]
    assert [levelseg(*words), levelseg(*words)] == [0, 0]
    write_csv(tmp_path / name, noted := [row | {"note": "fine"} for row in read_csv(tmp_path / name)])
    assert levelseg(*words) == 2
    assert "has a column 'note'" in only_error(capsys) and read_csv(tmp_path / name) == noted


def test_cases_have_the_names_that_their_list_gives(data, tmp_path):
    files = ",".join(str(data / "case_00000" / f"{name}.nii.gz") for name in ("imaging", "segmentation"))
    (tmp_path / "list.csv").write_text(f"case,image,label\nP17,{files}\n")
    assert levelseg("evaluate", data / "case_00000", tmp_path / "list.csv", tmp_path / "out") == 0
    assert [row["case"] for row in read_csv(tmp_path / "out" / "cases.csv")] == ["P17"]
