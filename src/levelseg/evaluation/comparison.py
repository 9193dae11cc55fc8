"""Runs side by side, as in the publication: curves, a table of Dice, and a panel of one slice."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from levelseg.config.bundles import read_config, read_label_scheme
from levelseg.errors import InputError, UsageError, require_choice
from levelseg.evaluation.scores import caveat
from levelseg.files import read_csv, read_json, write_csv
from levelseg.imaging import read_labels, read_scan
from levelseg.labels import LabelScheme
from levelseg.reports.curves import draw_curves
from levelseg.reports.panel import draw_panel
from levelseg.reports.table import draw_table, format_table
from levelseg.runs import Run, refuse_writing_into_run
from levelseg.terminal import count, say


def compare(run_dirs: Sequence[Path], output_dir: Path, case: str | None = None) -> None:
    """The panel shows `case`, or else the validation case on which the runs score in the middle."""
    refuse_writing_into_run(output_dir)
    runs = _open_runs(run_dirs)
    first = next(iter(runs.values()))
    scheme, cases = _labels(first), _validation_cases(first)
    for run in runs.values():
        _require_comparable(run, first)
    case = case or _middle_case(list(runs.values()))
    require_choice("--case", case, cases)

    holds_out = all(run.record()["fold"] != "all" for run in runs.values())
    draw_curves({name: run.history() for name, run in runs.items()}, scheme, holds_out, output_dir / "curves.png")
    rows, notes = _dice_table(runs, scheme), _notes(runs, len(cases))
    write_csv(output_dir / "dice.csv", rows)
    draw_table(rows, notes, output_dir / "dice.png")
    say("\n".join([format_table(rows), *notes]))
    _draw_case(runs, cases[case], scheme, output_dir / "panel.png")
    say(f"Figures: {output_dir}")


def _open_runs(run_dirs: Sequence[Path]) -> dict[str, Run]:
    """By the shortest ends of their paths that tell them apart."""
    paths = [path.resolve() for path in run_dirs]
    if len(set(paths)) < max(2, len(paths)):
        raise UsageError("compare needs two or more different runs")
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    runs = {"/".join(path.parts[-depth:]): Run.open(given) for path, given in zip(paths, run_dirs, strict=True)}
    for run in runs.values():
        if not run.is_finished():
            raise InputError(run.root, "has not finished training; the command that began it goes on from there")
    return runs


def _labels(run: Run) -> LabelScheme:
    return read_label_scheme([run.configs / "train.yaml"])


def _validation_cases(run: Run) -> dict[str, dict[str, str]]:
    return {case["name"]: case for case in read_json(run.split_file)["validation"]}


def _require_comparable(run: Run, first: Run) -> None:
    ours, theirs = (
        {(name, case["content"]) for name, case in _validation_cases(each).items()} for each in (run, first)
    )
    if ours != theirs:
        raise InputError(run.root, f"was scored on other cases than {first.root}, such as {min(ours ^ theirs)[0]}")
    if _labels(run) != _labels(first):
        raise InputError(run.root, f"has other labels or regions than {first.root}")


def _middle_case(runs: Sequence[Run]) -> str:
    tables = [{row["case"]: float(row["dice_mean"]) for row in read_csv(run.validation / "cases.csv")} for run in runs]
    ranked = sorted(tables[0], key=lambda case: sum(table[case] for table in tables))
    return ranked[len(ranked) // 2]


def _dice_table(runs: dict[str, Run], scheme: LabelScheme) -> list[dict[str, Any]]:
    """The challenge's kind of Dice and the publication's cannot be compared, so each stands under its own name."""
    means = {name: read_json(run.validation / "summary.json")["mean"] for name, run in runs.items()}
    kept = {name: run.history()[run.record()["kept_epoch"] - 1] for name, run in runs.items()}
    kinds = [
        ("Dice, on the scan's grid", "dice", [*scheme.region_values, "mean"], means),
        ("Dice, on the network's grid", "val_dice", [*scheme.names, "mean"], kept),
        ("Soft Dice, on the network's grid", "val_soft_dice", [*scheme.names, "mean"], kept),
    ]
    return [
        {"Score": title, "Of": part, **{name: scores[name][f"{prefix}_{part}"] for name in runs}}
        for title, prefix, parts, scores in kinds
        for part in parts
    ]


def _notes(runs: dict[str, Run], cases: int) -> list[str]:
    notes = [f"Means over {count(cases, 'case')}. With one run each, a small difference may be chance."]
    for name, run in runs.items():
        if warning := caveat(read_json(run.validation / "summary.json")):
            notes.append(f"{name}: {warning}")
    steps = {name: run.record()["schedule"]["steps"] for name, run in runs.items()}
    if len(set(steps.values())) > 1:
        listed = ", ".join(f"{name} {number}" for name, number in steps.items())
        notes.append(f"The runs were given unequal steps ({listed}); --max_steps makes them equal.")
    return notes


def _draw_case(runs: dict[str, Run], case: dict[str, str], scheme: LabelScheme, path: Path) -> None:
    scan = read_scan(case["image"])
    masks = {"Truth": read_labels(case["label"], scheme, on=scan.source).array}
    for name, run in runs.items():
        masks[name] = read_labels(run.validation_mask(case["name"]), LabelScheme(scheme.labels), on=scan.source).array
    window_hu = read_config(next(iter(runs.values())).configs / "train.yaml")["window_hu"]
    draw_panel(case["name"], scan, masks, scheme, window_hu, path)
