import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import apply_affine, from_matvec
from nibabel.orientations import apply_orientation
from scipy import ndimage
from scipy.spatial.transform import Rotation

from levelseg.imaging import Grid, resampling
from levelseg.imaging.grid import bounding_box
from levelseg.imaging.resampling import ORDERS, resample
from tests.helpers import orientations

spacings = st.tuples(*[st.floats(0.7, 5)] * 3)
ARRAY = np.random.default_rng(0).normal(size=(14, 11, 9)).astype(np.float32)


def grid(spacing, rotation=None):
    matrix = np.diag(spacing) if rotation is None else rotation @ np.diag(spacing)
    return Grid(ARRAY.shape, from_matvec(matrix, [-31.7, 12.3, 400.1]))


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@given(spacings, spacings)
def test_equals_scipy(mode, before, after):
    source = grid(before)
    target = source.upright(after)
    matrix = np.linalg.inv(source.affine) @ target.affine
    expected = ndimage.affine_transform(ARRAY, matrix, output_shape=target.shape, order=ORDERS[mode], mode="nearest")
    np.testing.assert_allclose(resample(ARRAY, source, target, mode), expected, atol=1e-4)


@pytest.mark.parametrize("mode", ORDERS)
@given(orientations, st.sampled_from([(2, 2, 6), (1.62, 1.62, 3.22), (0.5, 1, 1.5)]))
def test_axis_order_changes_nothing(mode, orientation, spacing):
    source = grid((1, 1, 3))
    stored = source.reoriented(orientation)
    result = resample(apply_orientation(ARRAY, orientation), stored, stored.upright(spacing), mode)
    np.testing.assert_array_equal(result, resample(ARRAY, source, source.upright(spacing), mode))


@given(spacings, st.tuples(*[st.floats(-40, 40)] * 3), st.sampled_from(["RAS", "IPL", "ASL"]))
def test_values_stay_where_they_are_in_the_patient(spacing, degrees, axes):
    def ramp(on):
        return apply_affine(on.affine, np.moveaxis(np.indices(on.shape), 0, -1)) @ [1.0, -2.0, 0.5]

    source = grid(spacing, Rotation.from_euler("xyz", degrees, degrees=True).as_matrix())
    target = source.upright((1.5, 2, 2.5), axes)
    assert (target.axes, target.spacing_mm.tolist()) == (axes, [1.5, 2, 2.5])
    indices = apply_affine(np.linalg.inv(source.affine) @ target.affine, np.moveaxis(np.indices(target.shape), 0, -1))
    inside = ((indices >= 0) & (indices <= np.array(source.shape) - 1)).all(-1)
    outside = ((indices < -0.6) | (indices > np.array(source.shape) - 0.4)).any(-1)
    result = resample(ramp(source), source, target, "linear", fill=-9999)
    np.testing.assert_allclose(result[inside], ramp(target)[inside], atol=0.3)
    assert (result[outside] == -9999).all()


@pytest.mark.parametrize(("spacing", "tolerance"), [((3, 3, 3), 1e-4), ((0.7, 0.7, 1), 0.01)], ids=["coarse", "fine"])
def test_an_oblique_scan_equals_scipys(monkeypatch, spacing, tolerance):
    monkeypatch.setattr(resampling, "SLAB_VOXELS", 10000)
    array = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(40, 40, 30)), 4 / np.array(spacing))
    rotation = Rotation.from_euler("xz", [20, -10], degrees=True).as_matrix()
    source = Grid(array.shape, from_matvec(rotation @ np.diag(spacing)))
    target = source.upright((2, 2, 3))
    matrix = np.linalg.inv(source.affine) @ target.affine
    expected = ndimage.affine_transform(array, matrix, output_shape=target.shape, mode="nearest")
    result = resample(array, source, target, "cubic", fill=np.nan)
    assert np.nanmean(np.abs(result - expected)) < tolerance * array.std()


def test_the_order_in_memory_changes_nothing_across_slabs(monkeypatch):
    monkeypatch.setattr(resampling, "SLAB_VOXELS", 3 * 8 * 6)
    array = np.random.default_rng(0).integers(-1000, 1000, (70, 8, 6)).astype(np.int16)
    source = Grid(array.shape, np.eye(4))
    results = [resample(array.copy(order), source, source.upright((2, 1, 1)), "linear") for order in "CF"]
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0], array.reshape(35, 2, 8, 6).mean(1), atol=1e-3)


def test_nearest_keeps_labels_whole():
    labels, source = (ARRAY > 0).astype(np.uint8) * 2, grid((2, 2, 2))
    doubled = resample(labels, source, source.upright((1, 1, 1)), "nearest")
    np.testing.assert_array_equal(doubled, labels.repeat(2, 0).repeat(2, 1).repeat(2, 2), strict=True)


def test_bounding_box_is_tight_and_stays_inside():
    mask = np.zeros((9, 9, 9), bool)
    assert bounding_box(mask) is None
    mask[0, 4, 5] = mask[2, 3, 8] = True
    assert bounding_box(mask) == np.s_[0:3, 3:5, 5:9]
    assert bounding_box(mask, margin_voxels=1) == np.s_[0:4, 2:6, 4:9]
