import shutil

import pytest
from matplotlib.image import imread

from levelseg.csv_files import read_csv
from levelseg.evaluation.scores import mean_scores
from levelseg.files import read_json, write_json
from levelseg.runs import Run
from tests.helpers import levelseg, only_error, train


def test_the_published_figures_are_drawn_from_the_runs_scores(run, short_run, tmp_path, capsys):
    odd = shutil.copytree(short_run, tmp_path / "_$\\frac$")
    assert levelseg("compare", run, odd, "--output", tmp_path / "out") == 0
    assert "unequal steps" in capsys.readouterr().out
    table = {(row["Score"], row["Of"]): row for row in read_csv(tmp_path / "out" / "dice.csv")}
    for folder in (run, odd):
        hard = read_json(folder / "validation" / "summary.json")["mean"]["dice_kidney_and_tumour"]
        assert float(table["Dice, on the scan's grid", "kidney_and_tumour"][folder.name]) == pytest.approx(
            hard, abs=1e-5
        )
        soft = Run(folder).history()[-1]["val_soft_dice_kidney"]
        assert float(table["Soft Dice, on the network's grid", "kidney"][folder.name]) == soft
    assert all(imread(tmp_path / "out" / f"{name}.png").std() > 0 for name in ("curves", "dice", "panel"))


def test_runs_scored_on_other_cases_are_refused(run, data, tmp_path, capsys):
    assert train(data, tmp_path / "fold_1", "--fold", 1) == 0
    assert levelseg("compare", run, tmp_path / "fold_1", "--output", tmp_path / "out") == 1
    assert "was scored on other cases" in only_error(capsys)


def test_cases_of_one_patient_count_once_and_moved_scans_cost_only_the_pictures(run, short_run, tmp_path, capsys):
    copies = [shutil.copytree(each, tmp_path / each.name) for each in (short_run, run)]
    for split_file in (Run(copy).split_file for copy in copies):
        cases = [case | {"group": "one", "image": "gone.nii"} for case in read_json(split_file)["validation"]]
        write_json(split_file, read_json(split_file) | {"validation": cases})
    assert levelseg("compare", *copies, "--output", tmp_path / "out") == 0
    assert "No case is shown" in capsys.readouterr().out
    rows = read_csv(tmp_path / "out" / "differences.csv")
    assert {(row["patients"], row["verdict"]) for row in rows} == {("1", "too few patients to tell")}


def test_other_peoples_files_are_not_replaced(run, short_run, tmp_path, capsys):
    (tmp_path / "metrics.csv").write_text("mine")
    assert levelseg("compare", run, short_run, "--output", tmp_path) == 2
    assert "metrics.csv" in only_error(capsys) and len(list(tmp_path.iterdir())) == 1


def test_a_false_lesion_in_one_arm_keeps_that_case_in_every_arms_mean():
    def row(case, dice, true_ml, predicted_ml):
        return {"case": case, "dice_x": dice, "iou_x": 0, "true_ml_x": true_ml, "predicted_ml_x": predicted_ml}

    clean, wrong = ([row("a", 0.8, 1, 1), row("b", 1 - found, 0, found), row("c", 1, 0, 0)] for found in (0, 1))
    assert [mean_scores(rows, clean + wrong)["dice_x"] for rows in (clean, wrong)] == [0.9, 0.4]
    assert mean_scores(clean)["dice_x"] == 0.8
