from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from levelseg.errors import UsageError
from levelseg.training import EarlyStopping, PolynomialDecay
from levelseg.training.budget import Costs, Deadline, fit_schedule
from levelseg.training.schedule import Limits, Schedule, parse_duration

LIMITS = Limits(200, None, None, None, 250, 10)


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("10m", 600), ("1h30m", 5400), ("1.5 hours", 5400), ("10min", 600)]
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", [10, "10", "ten minutes", "-5m", "0s", "1:30", "5ms"])
def test_an_ambiguous_duration_is_refused(text):
    with pytest.raises(UsageError, match="with its unit"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("limits", "steps", "epochs"),
    [
        ({}, 50_000, 200),
        ({"max_epochs": 3}, 750, 3),
        ({"max_steps": 505}, 505, 10),
        ({"max_steps": 60_000}, 60_000, 240),
        ({"max_steps": 60_000, "max_epochs": 2}, 500, 2),
        ({"steps_per_epoch": None}, 200 * 163, 200),
    ],
)
def test_the_shortest_limit_holds(limits, steps, epochs):
    schedule = replace(LIMITS, **limits).schedule(batches_per_pass=163)
    assert (sum(map(schedule.steps_in, range(1, epochs + 1))), schedule.epochs) == (steps, epochs)


@given(st.floats(0.01, 3), st.floats(0.1, 40), st.floats(600, 100_000))
def test_a_budget_is_filled_and_not_exceeded_and_its_steps_repeat_it(step_seconds, validation_seconds, budget):
    costs = Costs(step_seconds, validation_seconds, 2 * validation_seconds)
    schedule = fit_schedule(LIMITS, 1, costs, budget)
    assert 0.85 * budget < costs.of(schedule) < budget
    assert replace(LIMITS, max_steps=schedule.steps, val_interval=schedule.val_interval).schedule(1) == schedule


@pytest.mark.parametrize(
    ("slowness", "steps_done", "expected"), [(1, 600, 1000), (2, 200, 1000), (2, 300, 525), (2, 900, 901)]
)
def test_a_run_that_is_late_after_half_time_is_cut_to_fit(slowness, steps_done, expected):
    deadline = Deadline(Costs(1, 0, 0), seconds_left=1060)
    deadline.started -= slowness * steps_done * 1.002
    assert deadline.revise(Schedule(1000, 100, 1), steps_done).steps == pytest.approx(expected, rel=0.01)


def test_the_rate_falls_as_published():
    schedule = Schedule(1000, 10, 1)
    assert PolynomialDecay()(505, schedule) == pytest.approx(0.495**0.9)
    assert PolynomialDecay(per_epoch=True)(505, schedule) == pytest.approx(0.5**0.9)


def test_early_stopping_waits_its_patience_and_knows_the_best_epoch():
    history = [{"epoch": epoch, "val_loss": loss} for epoch, loss in zip((2, 4, 6, 8), (3, 1, 2, 1), strict=True)]
    stopping = EarlyStopping("val_loss", "min", patience=4, keep="best")
    assert [stopping.should_stop(history[:length]) for length in range(5)] == [False] * 4 + [True]
    assert (stopping.kept_epoch(history), EarlyStopping("val_loss", "min", 4).kept_epoch(history)) == (4, 8)
