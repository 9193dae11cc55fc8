import shutil
from dataclasses import replace

import pytest
import torch

from levelseg.config.bundles import read_config
from levelseg.csv_files import read_csv
from levelseg.evaluation.arms import open_arms
from levelseg.runs import Run
from levelseg.training import Trainer, budget
from levelseg.training.budget import Deadline
from levelseg.training.run_folder import RunFolder
from levelseg.training.schedule import Schedule
from tests.helpers import TINY, assert_same_training, levelseg, only_error

PLAN = ["--losses", "baseline", "distance_edge", "--seeds", 1, 2, "--folds", 0, 1]


def study(data, root, *options):
    return levelseg("study", "kidney_ct", data, root, "--recipe", "small", "--recipe", TINY, *options)


@pytest.fixture(scope="module")
def done(data, tmp_path_factory):
    """Stopped once on the way."""
    root, finish, calls = tmp_path_factory.mktemp("study") / "study", Trainer._finish, iter(range(99))

    def stop_at_the_third(trainer):
        if next(calls) == 2:
            raise KeyboardInterrupt
        finish(trainer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "_finish", stop_at_the_third)
        assert [study(data, root, *PLAN, "--time_budget", "100s", "--max_steps", 4) for _ in range(2)] == [130, 0]
    assert next(calls) == 9
    return root


def test_every_run_has_equal_steps_and_the_arms_are_compared_over_seeds_and_folds(done):
    runs = [Run(folder) for folder in done.glob("*/seed_*/fold_*")]
    assert len(runs) == 8 and {run.record()["schedule"]["steps"] for run in runs} == {4}
    assert sum(bool(run.record()["asked"]) for run in runs) == 1
    rows = read_csv(done / "comparison" / "differences.csv")
    assert [(row["arm"], row["against"], row["patients"]) for row in rows][:2] == [
        ("distance_edge", "baseline", "3")
    ] * 2

    def mean(loss):
        tables = [read_csv(file) for file in (done / loss).rglob("cases.csv")]
        return sum(float(row["dice_kidney_and_tumour"]) for table in tables for row in table) / 6

    assert float(rows[0]["mean"]) == pytest.approx(mean("distance_edge") - mean("baseline"), abs=1e-6)


def test_compare_takes_the_folders_of_a_study_and_refuses_a_missing_fold(done, tmp_path, capsys):
    assert levelseg("compare", done, "--output", tmp_path / "out", "--against", "distance_edge") == 0
    assert {row["arm"] for row in read_csv(tmp_path / "out" / "differences.csv")} == {"baseline"}
    shutil.rmtree(shutil.copytree(done, tmp_path / "torn") / "distance_edge" / "seed_2" / "fold_1")
    assert levelseg("compare", tmp_path / "torn", "--output", tmp_path / "out") == 1
    assert "was scored on other cases" in only_error(capsys)


def test_each_terms_share_of_the_gradient_follows_its_ramp(done):
    (row,) = Run(done / "distance_edge" / "seed_1" / "fold_0").history()[-1:]
    shares = {column.removeprefix("train_share_"): row[column] for column in row if column.startswith("train_share_")}
    assert sum(shares.values()) == pytest.approx(1, abs=1e-4) and min(shares.values()) > 0
    first = Run(done / "distance_edge" / "seed_1" / "fold_0").history()[0]
    assert first["train_share_edge"] == first["train_share_distance"] == 0


def test_a_budget_gives_the_first_run_the_schedule_and_the_localiser_of_the_others(data, tmp_path, monkeypatch):
    monkeypatch.setattr(Deadline, "revise", lambda _, schedule, steps_done: replace(schedule, steps=4))
    monkeypatch.setattr(budget, "_time_steps", lambda step, batches, _: step(next(batches)) and 2.9)
    (tmp_path / "same.yaml").write_text("losses#same: '@losses#baseline'")
    plan = ["--seeds", 1, "--folds", 0, "--time_budget", "100s", "--max_steps", 6, "--localiser_steps", 400]
    assert study(data, tmp_path / "a", "--recipe", tmp_path / "same.yaml", "--losses", "baseline", "same", *plan) == 0
    runs = [Run(tmp_path / "a" / loss / "seed_1" / "fold_0") for loss in ("baseline", "same")]
    assert_same_training(*(run.root for run in runs))
    torch.testing.assert_close(*(torch.load(run.localiser) for run in runs), rtol=0, atol=0)
    stored = read_config(runs[0].configs / "train.yaml")
    assert (stored["localiser_steps"], stored["max_steps"], stored["cache_dir"]) == (5, 6, None)


def test_a_later_call_may_add_a_loss_of_ones_own_and_a_seed(data, tmp_path):
    plan = ["--folds", 0, "--max_steps", 1, "--losses", "baseline", "edge"]
    assert study(data, tmp_path / "a", "--seeds", 1, *plan) == 0
    own = "beta: 0.3\nlosses#own: {_target_: TverskyLoss, softmax: true, to_onehot_y: true, beta: '@beta'}"
    (tmp_path / "own.yaml").write_text(own)
    assert study(data, tmp_path / "a", "--recipe", tmp_path / "own.yaml", "--seeds", 1, 2, *plan, "own") == 0
    assert {row["arm"] for row in read_csv(tmp_path / "a" / "comparison" / "differences.csv")} == {"edge", "own"}


@pytest.mark.parametrize(("starts", "arms"), [(("a", "b"), 3), (("a/seed_1/fold_0", "a/seed_2/fold_0"), 2)])
def test_runs_that_began_from_unrelated_models_are_not_one_arm(done, tmp_path, starts, arms):
    folders = [shutil.copytree(done / "baseline" / f"seed_{seed}", tmp_path / str(seed)) for seed in (1, 2)]
    for folder, start in zip(folders, starts, strict=True):
        for run in map(RunFolder, folder.glob("fold_*")):
            run._write_config("train", read_config(run.configs / "train.yaml") | {"init": start})
            run.update_record(init_weights=start)
    assert len(open_arms([*folders, done / "distance_edge"])) == arms


def test_folds_that_a_budget_gave_unequal_steps_are_one_arm(done, tmp_path):
    folders = [shutil.copytree(done / loss / "seed_2", tmp_path / loss) for loss in ("baseline", "distance_edge")]
    for steps, run in enumerate(map(RunFolder, folders[0].glob("fold_*")), start=2):
        run.shorten(Schedule(steps, 3, 1))
        run.update_record(asked={"time_budget": "9s", "max_steps": None})
    assert [(arm.name, len(arm.runs)) for arm in open_arms(folders)] == [("baseline", 2), ("distance_edge", 2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--losses", "baseline", "egde"], "egde"),
        (["--losses", "baseline"], "two or more"),
        ([*PLAN, "--seed", 1], "--seeds"),
        (["--losses", "edge", "edge"], "each once"),
        ([*PLAN, 7], "fold must be"),
    ],
)
def test_a_wrong_plan_is_refused_before_any_work(data, tmp_path, capsys, options, message):
    assert study(data, tmp_path / "study", *options) == 2
    assert message in only_error(capsys) and not list(tmp_path.iterdir())
