import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from levelseg.transforms import RandTransplantd


def case():
    image, label = np.full((1, 30, 20, 40), -2.0), np.zeros((1, 30, 20, 40), np.uint8)
    image[:, :15] = 0.5
    label[:, 2:6, 3:7, 4:9], label[:, 2:4, 3:5, 9] = 1, 2
    image[label > 0] = np.arange(84) + 1
    return {"image": image, "label": label, "foreground": []}


@given(st.integers(0, 2**32 - 1))
def test_a_whole_organ_is_copied_into_the_body_and_the_case_is_left_as_it_was(seed):
    data = case()
    result = RandTransplantd(pad_value=-2, prob=1).set_random_state(seed)(data)
    copy = (result["label"] > 0) & (data["label"] == 0)
    for key in ("image", "label"):
        np.testing.assert_array_equal(data[key], case()[key])
        np.testing.assert_array_equal(result[key][copy], data[key][data["label"] > 0])
        np.testing.assert_array_equal(result[key][~copy], data[key][~copy])
    np.testing.assert_array_equal(result["foreground"][0], np.argwhere(copy[0]))
    assert (data["image"][copy] > -2).mean() >= 0.3


def test_a_case_with_no_organ_or_no_room_stays_as_it_is():
    for value in (0, 1):
        data = case() | {"label": np.full((1, 30, 20, 40), value)}
        assert RandTransplantd(pad_value=-2, prob=1)(data)["image"] is data["image"]
