import numpy as np
import pytest
from scipy import stats

from benchmarks.calibration import share_that_claims, simulate
from levelseg.evaluation import significance
from levelseg.evaluation.significance import holm, paired_difference


@pytest.mark.parametrize(("seeds", "luck", "least"), [(1, 0, 0.02), (3, 0.1, 0), (3, 1, 0.02)])
def test_about_one_comparison_in_twenty_claims_a_difference_that_is_not_there(seeds, luck, least):
    assert least < share_that_claims(500, arms=2, seeds=seeds, patients=30, luck=luck) < 0.075


def test_lucky_seeds_do_not_slip_through_the_correction_of_a_large_study():
    assert share_that_claims(120, arms=6, seeds=3, patients=30, luck=1) < 0.075


def test_a_test_that_ignored_the_seeds_would_claim_far_more():
    random = np.random.default_rng(0)
    p_values = [stats.ttest_rel(*simulate(random, 2, 3, 30, 0.5)[0].mean(1)).pvalue for _ in range(200)]
    assert np.mean(np.less(p_values, 0.05)) > 0.4


@pytest.mark.parametrize("paired", [True, False])
def test_intervals_cover_the_truth(paired):
    random = np.random.default_rng(0)
    found = [paired_difference(*simulate(random, 2, 3, 30, 0.4)[0], paired, resamples=500) for _ in range(400)]
    assert 0.92 < np.mean([each.low < 0 < each.high for each in found]) < 0.99


def test_a_real_gain_is_found():
    assert share_that_claims(50, arms=2, seeds=3, patients=40, luck=0.05, gain=0.5) > 0.85


def test_with_one_seed_the_tests_are_scipys():
    ours, theirs = simulate(np.random.default_rng(1), 2, 1, 40, 0, gain=0.2)[0]
    found, expected = paired_difference(ours, theirs), stats.ttest_rel(ours[0], theirs[0])
    assert (found.p_t, found.p_wilcoxon) == pytest.approx((expected.pvalue, stats.wilcoxon(ours[0], theirs[0]).pvalue))
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval()), abs=0.003)


def test_equal_scores_a_constant_shift_and_one_patient():
    scores = np.array([[0.25, 0.5, 0.75]])
    assert paired_difference(scores, scores).p_t == 1
    assert paired_difference(scores + 0.125, scores).p_t == 0.25
    assert paired_difference(scores[:, :1], scores[:, 1:2]) == significance.Difference(-0.25)


def test_holm_by_hand():
    assert holm([0.04, None, 0.01, 0.03, 0.6]) == pytest.approx([0.09, None, 0.04, 0.09, 0.6])
