import shutil

import pytest

from levelseg.csv_files import read_csv
from levelseg.runs import Run
from levelseg.training import Trainer
from tests.helpers import TINY, levelseg, only_error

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
