"""The arms of a comparison: each is one recipe, over any seeds and folds."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from levelseg.config.bundles import read_config, read_label_scheme
from levelseg.config.references import in_use, walk
from levelseg.config.snapshot import without_places
from levelseg.errors import InputError, UsageError
from levelseg.evaluation.scores import Row, read_scores
from levelseg.files import read_json
from levelseg.hashes import digest
from levelseg.labels import LabelScheme
from levelseg.runs import History, Run

# Where each arm has a folder of its own, that names it better than a longer list of keys.
LONGEST_NAME = 30
SERIES = ("seed_", "fold_")


class ScoredRun(Run):
    @cached_property
    def config(self) -> dict[str, Any]:
        return read_config(self.configs / "train.yaml")

    @cached_property
    def recipe(self) -> dict[str, Any]:
        """Every single value that the runs of an arm share."""
        config = without_places(in_use(self.config)) | {"init": self._start()}
        contents = sorted({case["content"] for part in read_json(self.split_file).values() for case in part})
        config["data"] = digest(contents)[:8]
        values = {key: value for key, value in walk(config) if not isinstance(value, dict | list)}
        return {key: value for key, value in values.items() if key not in ("seed", "fold")}

    def _start(self) -> str | None:
        """The folds and seeds of one series of runs count as one start."""
        if not self.config.get("init"):
            return None
        parts = Path(self.config["init"]).parts
        if parts[-1].startswith(SERIES):
            return next((part for part in reversed(parts) if not part.startswith(SERIES)), "")
        return str(self.record()["init_weights"])[:8]

    @cached_property
    def label_scheme(self) -> LabelScheme:
        return read_label_scheme([self.configs / "train.yaml"])

    @cached_property
    def cases(self) -> dict[str, dict[str, str]]:
        return {case["name"]: case for case in read_json(self.split_file)["validation"]}

    @cached_property
    def scores(self) -> dict[str, Row]:
        rows = {row["case"]: row for row in read_scores(self.validation)}
        if missing := sorted(set(self.cases) - set(rows)):
            raise InputError(self.validation / "cases.csv", f"has no row for {missing[0]}")
        if not any(column.startswith("true_") for column in next(iter(rows.values()))):
            raise InputError(self.validation / "cases.csv", "lacks the surface scores and volumes that compare needs")
        return rows


@dataclass(frozen=True)
class Arm:
    name: str
    runs: Sequence[ScoredRun]

    @cached_property
    def seeds(self) -> dict[int, dict[str, ScoredRun]]:
        """For each seed in order, the run that scored each case."""
        seeds: dict[int, dict[str, ScoredRun]] = defaultdict(dict)
        for run in sorted(self.runs, key=lambda run: run.config["seed"]):
            seeds[run.config["seed"]] |= dict.fromkeys(run.cases, run)
        return dict(seeds)

    @cached_property
    def cases(self) -> dict[str, dict[str, str]]:
        return {name: run.cases[name] for name, run in sorted(next(iter(self.seeds.values())).items())}

    @property
    def rows(self) -> list[Row]:
        return [run.scores[case] for run in self.runs for case in run.cases]

    def runs_of(self, case: str) -> list[ScoredRun]:
        """One for each seed."""
        return [runs[case] for runs in self.seeds.values()]

    def history(self) -> History:
        """The mean of the runs, for as long as all of them went on."""
        return [mean_row(rows) for rows in zip(*(run.history() for run in self.runs), strict=False)]


def mean_row(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    shared = (column for column in rows[0] if all(column in row for row in rows))
    return {column: statistics.fmean(row[column] for row in rows) for column in shared}


def all_rows(arms: Sequence[Arm]) -> list[Row]:
    return [row for arm in arms for row in arm.rows]


def open_arms(paths: Sequence[Path]) -> list[Arm]:
    """Each path is a run, or a folder of runs."""
    folders = {path: _runs_under(path) for path in paths}
    runs = [run for path in paths for run in folders[path]]
    if len({run.root.resolve() for run in runs}) < max(2, len(runs)):
        raise UsageError("compare needs two or more different runs")
    for run in _budgeted(runs):
        run.recipe.update(run.record()["asked"])
    by_recipe: dict[str, list[ScoredRun]] = defaultdict(list)
    for run in runs:
        by_recipe[str(sorted(run.recipe.items()))].append(run)
    # In order of preference: runs that differ only in seed and fold; each path as it was given; each run alone.
    groups, given = list(by_recipe.values()), list(folders.values())
    if len(groups) < len(runs) and _can_be_arms(groups):
        names = _recipe_names(groups)
        is_long = groups == given and (max(map(len, names)) > LONGEST_NAME or "init=" in names[0])
        arms = list(map(Arm, _path_names(paths) if is_long else names, groups))
    elif _can_be_arms(given):
        arms = list(map(Arm, _path_names(paths), given))
    else:
        arms = list(map(Arm, _path_names([run.root for run in runs]), [[run] for run in runs]))
    for arm in arms:
        _require_comparable(arm, arms[0])
    return arms


def _budgeted(runs: Sequence[ScoredRun]) -> list[ScoredRun]:
    """Those that a time budget gave steps of their own, unlike the one run whose steps a whole study takes."""
    beside: dict[Path, list[ScoredRun]] = defaultdict(list)
    for run in runs:
        beside[run.root.resolve().parent].append(run)
    timed = (each for each in (runs, *beside.values()) if len(each) > 1 and all(run.record()["asked"] for run in each))
    return [run for each in timed for run in each]


def _can_be_arms(groups: Sequence[Sequence[ScoredRun]]) -> bool:
    return len(groups) > 1 and not any(map(_repeats_a_case, groups))


def _runs_under(path: Path) -> list[ScoredRun]:
    folders = [] if Run(path).record_file.exists() else sorted(file.parent for file in path.rglob("run.json"))
    runs = [ScoredRun.open(folder) for folder in folders or [path]]
    for run in runs:
        run.require_finished()
        if not run.split_file.exists():
            raise InputError(run.root, "was trained elsewhere, so it has no scores; use `segment` and `evaluate`")
    return runs


def _repeats_a_case(runs: Sequence[ScoredRun]) -> bool:
    scored = [(run.config["seed"], case) for run in runs for case in run.cases]
    return len(set(scored)) < len(scored)


def _path_names(folders: Sequence[Path]) -> list[str]:
    """The shortest ends of their paths that tell them apart. A study's seed and fold say nothing if all share them."""
    paths = [folder.resolve().parts for folder in folders]
    while len({path[-1] for path in paths}) == 1 and paths[0][-1].startswith(SERIES):
        paths = [path[:-1] for path in paths]
    depth = 1
    while len({path[-depth:] for path in paths}) < len(paths):
        depth += 1
    return ["/".join(path[-depth:]) for path in paths]


def _recipe_names(groups: Sequence[Sequence[ScoredRun]]) -> list[str]:
    """The loss, if that tells them apart; or else as few of the differing values as do."""
    recipes, keys = [runs[0].recipe for runs in groups], list[str]()

    def kinds(chosen: Sequence[str]) -> int:
        return len({str([(key in recipe, recipe.get(key)) for key in chosen]) for recipe in recipes})

    for key in ("loss", *(key for recipe in recipes for key in recipe)):
        if kinds([*keys, key]) > kinds(keys):
            keys.append(key)
    return [", ".join(f"{key}={recipe.get(key, 'unset')}".removeprefix("loss=") for key in keys) for recipe in recipes]


def _require_comparable(arm: Arm, first: Arm) -> None:
    expected, other = {(name, case["content"]) for name, case in first.cases.items()}, first.runs[0]
    for seed, runs in arm.seeds.items():
        if odd := expected ^ {(name, run.cases[name]["content"]) for name, run in runs.items()}:
            case = min(odd)[0]
            run = runs.get(case, next(iter(runs.values())))
            folds = f" (with the other folds of seed {seed})" * (len(arm.runs) > 1)
            raise InputError(run.root, f"was scored on other cases{folds} than {first.name}, such as {case}")
    for run in arm.runs:
        if _scoring_rules(run.label_scheme) != _scoring_rules(other.label_scheme):
            raise InputError(run.root, f"has other labels, regions or tolerances than {other.root}")


def _scoring_rules(scheme: LabelScheme) -> tuple:
    return scheme.labels, scheme.label_map, scheme.region_values, list(map(scheme.tolerance_mm, scheme.region_values))
