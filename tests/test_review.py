import numpy as np
import pytest

from levelseg.imaging import Grid
from levelseg.review import UsualRange, review_flags

GRID = Grid((20, 20, 20), np.array([[0, 0, -2, 0], [0, -2, 0, 0], [-3, 0, 0, 0], [0, 0, 0, 1.0]]))


def measures(kidney_ml, kidney_hu, tumour_ml=0):
    tumour = {"volume_ml": tumour_ml, "median_hu": 80 if tumour_ml else None}
    return {"kidney": {"volume_ml": kidney_ml, "median_hu": kidney_hu}, "tumour": tumour}


USUAL = UsualRange.of([measures(300, 140, 5), measures(420, 180, 900), measures(360, 160, 20), measures(0, None)])


@pytest.mark.parametrize(
    ("found", "flags"),
    [
        (measures(350, 150), []),
        (measures(350, 150, tumour_ml=2000), []),
        (measures(0, None), ["empty"]),
        (measures(40, 150), ["unusual_volume"]),
        (measures(900, 150), ["unusual_volume"]),
        (measures(0, None, tumour_ml=3), ["unusual_volume"]),
        (measures(350, 35), ["unusual_intensity"]),
    ],
)
def test_a_result_far_from_the_training_cases_is_flagged(found, flags):
    assert list(review_flags(np.zeros(GRID.shape), GRID, found, USUAL)) == flags


def test_a_cut_is_flagged_with_its_side_and_a_speck_is_not():
    mask = np.zeros(GRID.shape, np.uint8)
    mask[5, 0, 5] = 1
    assert review_flags(mask, GRID, measures(350, 150), USUAL) == {}
    mask[:4, 5:12, 14:] = 1
    assert "the left and upper edge" in review_flags(mask, GRID, measures(350, 150), USUAL)["cut_by_edge"]
