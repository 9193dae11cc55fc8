import pytest

from levelseg.commands import demo
from levelseg.files import read_json
from levelseg.runs import Run
from tests.helpers import levelseg, only_error


@pytest.mark.parametrize(("bundle", "cases"), [("kidney_ct", 2), ("capsule_endoscopy", 12)])
def test_the_demo_gives_both_losses_equal_steps_and_can_be_repeated(tmp_path, monkeypatch, capsys, bundle, cases):
    monkeypatch.setitem(demo.SEEDS, bundle, {"training": range(cases), "held_out": [1000]})
    monkeypatch.setattr(demo, "MAX_STEPS", 3)
    words = ["demo", tmp_path, "--bundle", bundle]
    assert levelseg(*words, "--time_budget", "15s") == levelseg(*words) == 0
    assert "SYNTHETIC" in capsys.readouterr().out.splitlines()[-1]
    baseline, proposed = (Run(tmp_path / "runs" / loss) for loss in ("baseline", "lsf_gac"))
    assert baseline.record()["schedule"] == proposed.record()["schedule"]
    assert ["train_term_gac" in run.history()[0] for run in (baseline, proposed)] == [False, True]
    assert read_json(tmp_path / "scores" / "lsf_gac" / "summary.json")["training_cases"] == 0
    assert (tmp_path / "comparison" / "panel.png").exists()


def test_the_demo_keeps_out_of_other_folders(data, capsys):
    assert levelseg("demo", data) == 2
    assert "is not a demo" in only_error(capsys)


@pytest.mark.slow
def test_the_demo_reaches_its_scores(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo, "MAX_STEPS", 925)  # Fewer than its budget fits on two cores with bfloat16.
    assert levelseg("demo", tmp_path, "--time_budget", "1h") == 0
    assert "SYNTHETIC" in capsys.readouterr().out
    for loss in ("baseline", "lsf_gac"):
        means = read_json(tmp_path / "scores" / loss / "summary.json")["mean"]
        assert means["dice_kidney"] >= 0.9 and means["dice_tumour"] >= 0.6
