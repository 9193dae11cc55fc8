import nibabel as nib
import numpy as np
import torch
from hypothesis import given
from monai.transforms import Orientation, SpatialResample

from levelseg.evaluation.dice import dice
from levelseg.imaging.resampling import resample
from levelseg.phantoms import make_phantom
from levelseg.transforms import LoadScand, OrientAndResample, RestoreMaskd
from levelseg.transforms.meta_tensors import grid_of
from tests.helpers import SCHEME, orientations

PHANTOM = make_phantom(3, (3, 3, 5))
SCAN, LABEL = (nib.Nifti1Image(array, PHANTOM.affine) for array in (PHANTOM.image, PHANTOM.label))


def test_resampling_equals_monais():
    image = LoadScand(SCHEME)({"image": SCAN})["image"]
    ours = OrientAndResample((4, 4, 4.5))(image)
    upright = Orientation("RAS", labels=(("L", "R"), ("P", "A"), ("I", "S")))(image.float())
    theirs = SpatialResample(mode=3, padding_mode="nearest")(upright, ours.affine, ours.shape[1:])
    torch.testing.assert_close(ours.as_tensor(), theirs.as_tensor(), atol=0.05, rtol=0)


@given(orientations)
def test_a_restored_mask_is_the_best_class_everywhere_and_lies_on_its_label(orientation):
    data = LoadScand(SCHEME)({"image": SCAN.as_reoriented(orientation), "label": LABEL})
    classes = torch.cat([data["label"] == value for value in range(3)]).float()
    scores = OrientAndResample((4, 4, 4), mode="linear")(classes)
    mask = RestoreMaskd("pred")({**data, "image": scores, "pred": scores})["pred"][0].numpy()

    everywhere = [resample(channel, grid_of(scores), grid_of(data["label"]), "linear") for channel in scores.numpy()]
    assert (mask != np.argmax(everywhere, 0)).sum() <= 5  # Ties.
    assert min(dice(mask == value, data["label"][0].numpy() == value) for value in (1, 2)) > 0.93


def test_no_foreground_gives_an_empty_mask():
    data = LoadScand(SCHEME)({"image": SCAN})
    mask = RestoreMaskd("pred")({**data, "pred": torch.zeros(3, *SCAN.shape)})["pred"]
    assert (mask.shape, mask.dtype, mask.any()) == ((1, *SCAN.shape), torch.uint8, False)
