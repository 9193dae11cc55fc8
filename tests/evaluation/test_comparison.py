import shutil

import pytest
from matplotlib.image import imread

from levelseg.files import read_csv, read_json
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
