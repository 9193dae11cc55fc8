"""Each arm against the first, score by score."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from levelseg.evaluation.arms import Arm, all_rows
from levelseg.evaluation.scores import cases_with
from levelseg.evaluation.significance import LEVEL, Difference, holm, paired_difference

# These are defined for every case. Each further one would make it harder to show a gain in any.
TESTED = {"dice": "Dice", "surface_dice": "Surface Dice", "correct": "Detection accuracy"}
# With fewer, a t-test of scores as lopsided as Dice means little.
LEAST_PATIENTS = 5
NO_EVIDENCE = "no evidence of a difference"


@dataclass(frozen=True)
class Contrast:
    """`by_case` is each case's difference, as a mean over the seeds. The p-values are corrected for their number."""

    arm: str
    metric: str
    region: str
    by_case: dict[str, float]
    patients: int
    has_seeds: bool
    difference: Difference

    @property
    def score(self) -> str:
        return f"{TESTED[self.metric]} of {self.region}"

    @property
    def verdict(self) -> str:
        found = self.difference
        if self.patients < LEAST_PATIENTS or found.p_t is None or found.low is None or found.high is None:
            return "too few patients to tell"
        if found.p_t >= LEVEL or found.low <= 0 <= found.high:
            return NO_EVIDENCE
        return ("better" if found.mean > 0 else "worse") + ("" if self.has_seeds else ", for this seed only")


def contrast_arms(arms: Sequence[Arm]) -> list[Contrast]:
    scheme = arms[0].runs[0].label_scheme
    tests = [
        (arm, arms[0], metric, region, sorted(arm.cases) if metric == "correct" else cases)
        for arm in arms[1:]
        for region in scheme.region_values
        if (cases := sorted(cases_with(region, all_rows(arms))))
        for metric in ("dice", "correct" if scheme.frames else "surface_dice")
    ]
    return corrected([_contrast(*test, tests=len(tests)) for test in tests])


def corrected(contrasts: Sequence[Contrast]) -> list[Contrast]:
    p_t, p_wilcoxon = (holm([getattr(each.difference, test) for each in contrasts]) for test in ("p_t", "p_wilcoxon"))
    return [
        replace(each, difference=replace(each.difference, p_t=one, p_wilcoxon=other))
        for each, one, other in zip(contrasts, p_t, p_wilcoxon, strict=True)
    ]


def _contrast(arm: Arm, reference: Arm, metric: str, region: str, cases: Sequence[str], tests: int) -> Contrast:
    ours, theirs = (
        np.array([[run.scores[case][f"{metric}_{region}"] for run in each.runs_of(case)] for case in cases], float)
        for each in (arm, reference)
    )
    patients = defaultdict(list)
    for index, case in enumerate(cases):
        patients[reference.cases[case].get("group") or (case,)].append(index)
    tables = [np.array([table[own].mean(0) for own in patients.values()]).T for table in (ours, theirs)]
    difference = paired_difference(tables[0], tables[1], list(arm.seeds) == list(reference.seeds), tests)
    by_case = dict(zip(cases, (ours.mean(1) - theirs.mean(1)).tolist(), strict=True))
    has_seeds = min(len(arm.seeds), len(reference.seeds)) > 1
    return Contrast(arm.name, metric, region, by_case, len(patients), has_seeds, difference)
