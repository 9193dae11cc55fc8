import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from levelseg.imaging.grid import bounding_box


@given(
    st.lists(st.integers(0, 9), min_size=2, max_size=3),
    st.sampled_from([bool, np.uint8, np.int16]),
    st.sampled_from("CF"),
    st.integers(0, 99),
)
def test_the_bounding_box_is_scipys_in_any_layout(shape, dtype, order, seed):
    mask = np.asarray(-1 * (np.random.default_rng(seed).random(shape) < 0.04)).astype(dtype, order=order)[::-1]
    assert bounding_box(mask) == (ndimage.find_objects(1 * (mask != 0))[0] if mask.any() else None)
