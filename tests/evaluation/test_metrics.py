import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from benchmarks.metrics import SCHEME, pairs
from benchmarks.peers import surface_package
from levelseg.config.bundles import read_label_scheme, training_files
from levelseg.evaluation.metrics import count_lesions, score_masks, score_region
from levelseg.evaluation.surfaces import SurfacePair
from levelseg.imaging import Grid
from tests.helpers import REAL_CT, needs_real_ct


def blobs(shape, seed, share):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), seed % 3)
    return field >= np.quantile(field, 1 - share)


@given(
    axes=st.lists(st.tuples(st.integers(1, 24), st.floats(0.4, 5)), min_size=2, max_size=3),
    seed=st.integers(0, 999),
    shares=st.tuples(*[st.sampled_from([0.002, 0.05, 0.5, 1])] * 2),
    orders=st.tuples(*[st.sampled_from("CF")] * 2),
)
def test_surface_scores_equal_the_challenges_package(axes, seed, shares, orders):
    shape, spacing_mm = zip(*axes, strict=True)
    one, other = (np.asarray(blobs(shape, seed + n, shares[n]), order=orders[n]) for n in range(2))
    pair, expected = SurfacePair(one, other, spacing_mm), surface_package.scores(one, other, spacing_mm, 1.1498)
    found = {"surface_dice": pair.dice(1.1498), "mean_distance_mm": pair.mean_distance_mm()}
    assert found | {"hd95_mm": pair.hausdorff_mm(95), "dice": expected["dice"]} == pytest.approx(expected, rel=1e-5)


def test_distances_between_two_balls_are_in_millimetres():
    grid = Grid((60, 80, 40), np.diag([1, 0.75, 1.5, 1]))
    radius_mm = np.linalg.norm(np.moveaxis(np.indices(grid.shape), 0, -1) * grid.spacing_mm - 30, axis=-1)
    scores = score_region(radius_mm < 24, radius_mm < 18, grid, tolerance_mm=1)
    assert scores["surface_dice"] == 0 and scores["iou"] == pytest.approx((18 / 24) ** 3, rel=0.02)
    assert 4.5 < scores["mean_distance_mm"] < scores["hd95_mm"] < 6.5
    assert scores["volume_error_ml"] == pytest.approx(4 / 3 * np.pi * (2.4**3 - 1.8**3), rel=0.02)


def test_lesions_are_found_missed_or_false_and_specks_are_none():
    truth, prediction = np.zeros((2, 60, 4, 4), bool)
    truth[0:4] = truth[6:10] = prediction[0:10] = True  # One mask over two lesions finds both.
    truth[14:34] = prediction[14:15] = True  # A twentieth is not enough.
    prediction[40:44] = True
    truth[50, 0, 0] = prediction[55, 0, 0] = True
    assert count_lesions(prediction, truth, voxel_ml=0.008) == {"found": 2, "missed": 1, "false": 1}


def test_kits23_has_its_own_tolerances_and_lesions():
    scheme = read_label_scheme(training_files("kidney_ct", ["kits23"]))
    assert [scheme.tolerance_mm(region) for region in scheme.region_values] == [1.0331, 1.1329, 1.1498]
    assert (scheme.lesion_names, SCHEME.lesion_names) == (["tumour", "cyst"], ["tumour"])


@needs_real_ct
def test_real_label_pairs_and_a_full_size_map_score_as_in_the_package():
    for _, (_, prediction, truth) in zip(range(3), pairs(REAL_CT), strict=False):
        found = score_masks(prediction, truth.array, truth.grid, SCHEME)
        for region, values in SCHEME.region_values.items():
            masks = (np.isin(labels, values) for labels in (prediction, truth.array))
            expected = surface_package.scores(*masks, truth.grid.spacing_mm, SCHEME.tolerance_mm(region))
            assert {metric: found[f"{metric}_{region}"] for metric in expected} == pytest.approx(expected, rel=1e-6)
