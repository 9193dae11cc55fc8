"""Whether a difference between two recipes is more than chance among patients and seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special, stats

LEVEL = 0.05


@dataclass(frozen=True)
class Difference:
    """The mean difference, its 95% interval, and two p-values. With one patient, there is only the mean.

    Attributes:
        p_t: of the paired t-test, whose error takes in the seeds where there are several.
        p_wilcoxon: of the signed-rank test on each patient's mean. It takes the trained models as given.
    """

    mean: float
    low: float | None = None
    high: float | None = None
    p_t: float | None = None
    p_wilcoxon: float | None = None


def paired_difference(
    scores: np.ndarray, reference: np.ndarray, seeds_are_paired: bool = True, tests: int = 1, resamples: int = 10_000
) -> Difference:
    """Both are (seeds, patients). `tests` is the number of those that `p_t` will be corrected for."""
    by_patient = scores.mean(0) - reference.mean(0)
    mean, patients = float(by_patient.mean()), len(by_patient)
    if patients < 2:
        return Difference(mean)
    patient_variance = by_patient.var(ddof=1) / patients
    tables = [scores - reference] if seeds_are_paired else [scores, reference]
    seeds = [_seed_spread(table) for table in tables if len(table) > 1]
    variance = patient_variance + sum(max(0, each.variance - each.noise) for each in seeds)
    if variance < 1e-24:  # Every patient differs alike, so only the signs say anything.
        p_value = float(stats.binomtest(0, patients).pvalue) if abs(mean) > 1e-12 else 1.0
        return Difference(mean, mean, mean, p_value, p_value)
    freedom, among_tests = (_freedom(patient_variance, patients, seeds, number) for number in (1, tests))
    p_t = float(2 * stats.t.sf(abs(mean) / math.sqrt(variance), among_tests))
    low, high = _interval(by_patient, variance - patient_variance, freedom, resamples)
    return Difference(mean, low, high, p_t, float(stats.wilcoxon(by_patient).pvalue) if by_patient.any() else 1.0)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Corrected for their number, so that the chance of any false claim among them all stays at `LEVEL`."""
    known = sorted(p_value for p_value in p_values if p_value is not None)
    corrected = np.maximum.accumulate([min(1, p_value * (len(known) - rank)) for rank, p_value in enumerate(known)])
    return [None if p_value is None else float(corrected[known.index(p_value)]) for p_value in p_values]


class _SeedSpread(NamedTuple):
    """The variance of the mean, as the seeds tell it. Its `noise`, from single scores, the patients tell too."""

    variance: float
    noise: float
    freedom: int


def _seed_spread(table: np.ndarray) -> _SeedSpread:
    seeds, patients = table.shape
    residuals = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
    noise = np.square(residuals).sum() / ((seeds - 1) * (patients - 1)) / table.size
    return _SeedSpread(table.mean(1).var(ddof=1) / seeds, noise, seeds - 1)


def _freedom(patient_variance: float, patients: int, seeds: Sequence[_SeedSpread], tests: int) -> float:
    """Satterthwaite's rule: the more the seeds weigh, the nearer it is to their own few degrees.

    A few seeds may agree by luck, and among many tests some will. So their variance is taken at an upper bound, whose
    confidence rises with the number of tests. It was set by simulation.
    """
    confidence = max(0.75, 1 - 0.45 / math.sqrt(tests))
    total, spread = patient_variance, patient_variance**2 / (patients - 1)
    for variance, noise, freedom in seeds:
        bound = variance * freedom / special.chdtri(freedom, confidence)
        total, spread = total + max(0, bound - noise), spread + bound**2 / freedom
    return max(total**2 / spread, min([patients - 1, *(each.freedom for each in seeds)]))


def _interval(by_patient: np.ndarray, seed_variance: float, freedom: float, resamples: int) -> list[float]:
    """Each resample draws patients, and a shift for the seeds. The percentiles are widened from normal to t."""
    random, patients = np.random.default_rng(0), len(by_patient)
    drawn = random.choice(by_patient, (resamples, patients)).mean(1)
    errors = (drawn - by_patient.mean()) * math.sqrt(patients / (patients - 1))
    errors += random.normal(0, math.sqrt(max(0, seed_variance)), resamples)
    widening = stats.t.isf(LEVEL / 2, freedom) / stats.norm.isf(LEVEL / 2)
    return list((by_patient.mean() + widening * np.quantile(errors, [LEVEL / 2, 1 - LEVEL / 2])).tolist())
