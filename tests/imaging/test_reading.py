from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given

from levelseg.errors import InputError
from levelseg.imaging import open_source, read_labels, read_scan
from levelseg.phantoms import make_phantom
from tests.helpers import SCHEME, orientations

PHANTOM = make_phantom(0, (6, 6, 6))
CT = PHANTOM.image.astype(np.float32)


def image(array, affine=PHANTOM.affine):
    return nib.Nifti1Image(array, affine)


@pytest.mark.parametrize("padding", [-2048, -3024, np.nan, np.inf, -np.inf])
def test_padding_reads_as_air(padding):
    padded = image(np.where(CT <= -1000, padding, CT))
    np.testing.assert_array_equal(read_scan(padded).array, read_scan(image(CT)).array)


def test_reading_leaves_the_callers_image_alone():
    padded = image(np.where(CT <= -1000, -3024, CT))
    read_scan(padded)
    assert padded.dataobj.min() == -3024


@pytest.mark.parametrize(
    "array",
    [
        ((CT.clip(-79, 304) + 79) / 383 * 255).astype(np.uint8),
        (CT.clip(-79, 304) + 79) / 383,
        (CT - CT.mean()) / CT.std(),
        (CT - 101) / 76.9,
        (CT + 1024).clip(0).astype(np.uint16),
        np.where(CT <= -1000, -2000, CT + 1024),
        np.where(CT <= -1000, -1024, CT + 1024),
        CT - 1024,
        CT.clip(-128, 127).astype(np.int16),
        np.where(CT <= -1000, -1024, (CT - CT.mean()) / CT.std()),
    ],
    ids=[
        "0-255",
        "0-1",
        "z-score",
        "our z-score",
        "no intercept",
        "and padding",
        "and air",
        "intercept twice",
        "one byte",
        "padded z-score",
    ],
)
def test_other_units_are_refused_with_their_range(array):
    with pytest.raises(InputError, match=f"not in Hounsfield units: its values range from {array.min():.4g} to"):
        read_scan(image(array))


def test_a_scan_clipped_in_hounsfield_units_is_taken():
    assert read_scan(image(CT.clip(-79, 304))).array.min() == -79


def test_labels_are_rounded():
    blurred = PHANTOM.label + np.where(PHANTOM.label == 1, -0.004, 0.004)
    np.testing.assert_array_equal(read_labels(image(blurred), SCHEME).array, PHANTOM.label, strict=True)


@pytest.mark.parametrize("value", [3, 255, 257, -1])
def test_an_undeclared_label_is_refused_until_it_is_mapped(value):
    labels = image(np.where(PHANTOM.label == 2, value, PHANTOM.label.astype(np.int16)))
    with pytest.raises(InputError, match=f"holds the value {value},.* --label_map '{{{value}: 0}}'"):
        read_labels(labels, SCHEME)
    np.testing.assert_array_equal(read_labels(labels, replace(SCHEME, label_map={value: 2})).array, PHANTOM.label)


def test_a_label_map_can_swap_values():
    swapped = read_labels(image(PHANTOM.label), replace(SCHEME, label_map={1: 2, 2: 1})).array
    np.testing.assert_array_equal(swapped, np.array([0, 2, 1])[PHANTOM.label])


@given(orientations)
def test_labels_in_another_axis_order_with_a_rounded_header_fit_their_scan(orientation):
    stored = image(PHANTOM.label).as_reoriented(orientation)
    labels = read_labels(image(np.asarray(stored.dataobj), stored.affine.round(2)), SCHEME, on=open_source(image(CT)))
    np.testing.assert_array_equal(labels.array, PHANTOM.label)


@pytest.mark.parametrize(
    "labels",
    [
        image(PHANTOM.label[1:]),
        image(PHANTOM.label, PHANTOM.affine @ nib.affines.from_matvec(np.eye(3), [0.5, 0, 0])),
        image(PHANTOM.label, PHANTOM.affine @ np.diag([1, 1.05, 1, 1])),
    ],
    ids=["shape", "origin", "spacing"],
)
def test_labels_on_another_grid_are_refused_with_both_grids(labels):
    scan = open_source(image(CT))
    with pytest.raises(InputError) as refusal:
        read_labels(labels, SCHEME, on=scan)
    assert str(scan.grid) in str(refusal.value)
    assert str(open_source(labels).grid) in str(refusal.value)
