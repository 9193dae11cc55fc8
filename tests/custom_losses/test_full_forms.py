import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from levelseg.custom_losses import (
    EdgeGuidedLoss,
    SignedDistanceLoss,
    SoftDiceLoss,
    WeightedSumLoss,
    signed_distance_mm,
)

LOGITS = {"softmax": True, "to_onehot_y": True}
axes = st.lists(st.tuples(st.integers(2, 12), st.floats(0.5, 4)), min_size=2, max_size=3)


def sample(shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    logits, image = (torch.randn(2, channels, *shape, generator=generator).double() for channels in (3, 1))
    return logits, torch.randint(3, (2, 1, *shape), generator=generator), image


def ball(radius_mm, spacing_mm, shift_mm=0.0):
    """The depth within a ball, or in 2D a disc, in the middle of a 60 mm field."""
    axes_mm = [torch.arange(-30, 30, step).double() for step in spacing_mm]
    x, *others = torch.meshgrid(*axes_mm, indexing="ij")
    return radius_mm - torch.stack([x - shift_mm, *others]).norm(dim=0)[None, None]


def both(spacing_mm):
    losses = {"distance": SignedDistanceLoss(spacing_mm, **LOGITS), "edge": EdgeGuidedLoss(spacing_mm, **LOGITS)}
    return WeightedSumLoss(losses | {"dice": SoftDiceLoss(**LOGITS)}, {"edge": 0.3})


@given(axes, st.floats(1, 12), st.floats(0.01, 0.99), st.integers(0, 99))
def test_the_distance_equals_scipys_within_the_band(axes, band_mm, share, seed):
    shape, spacing_mm = zip(*axes, strict=True)
    mask = np.random.default_rng(seed).random(shape) < share
    mask.flat[0], mask.flat[-1] = True, False
    inside, outside = (ndimage.distance_transform_edt(each, sampling=spacing_mm) for each in (mask, ~mask))
    found = signed_distance_mm(torch.tensor(mask).float()[None, None], spacing_mm, band_mm)[0, 0]
    np.testing.assert_allclose(found, np.clip(inside - outside, -band_mm, band_mm), atol=1e-4)


def test_a_mask_with_no_surface_is_a_band_away():
    masks = torch.stack([torch.zeros(4, 5), torch.ones(4, 5)])[None]
    assert signed_distance_mm(masks, (1, 2), 6).flatten(2).unique(dim=2).tolist() == [[[-6], [6]]]


@pytest.mark.parametrize("spacing_mm", [(1, 2), (1.5, 1.5, 3)])
def test_the_distance_loss_is_zero_at_the_true_level_set_and_then_counts_millimetres(spacing_mm):
    label, loss = (ball(15, spacing_mm) > 0).double(), SignedDistanceLoss(spacing_mm, sigmoid=True, band_mm=6)
    exact = signed_distance_mm(label, spacing_mm, 6)
    surer = torch.where(exact.abs() > 5.9999, 1.5 * exact, exact)
    assert loss(exact, label) < 1e-3 and loss(surer, label) < 1e-3
    assert loss(surer + 2, label).item() == pytest.approx(2 / 6, abs=2e-3)


def test_the_distance_loss_pulls_back_a_sure_mistake_far_from_any_label():
    logits = torch.full((1, 1, 6, 6), 10.0, requires_grad=True)
    SignedDistanceLoss((1, 1), sigmoid=True)(logits, torch.zeros(1, 1, 6, 6)).backward()
    assert (logits.grad > 1e-3).all()


@pytest.mark.parametrize(
    ("spacing_mm", "expected"),
    [((0.5, 1), 2 * np.pi * 18), ((1, 1, 1), 4 * np.pi * 18**2), ((1, 2, 1.5), 4 * np.pi * 18**2)],
)
def test_on_a_flat_image_the_edge_loss_is_the_area_in_millimetres(spacing_mm, expected):
    soft = ball(18, spacing_mm).sigmoid()
    total = EdgeGuidedLoss(spacing_mm, reduction="sum", contrast=1)(soft, soft.round(), torch.zeros_like(soft))
    assert total.item() * np.prod(spacing_mm) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("spacing_mm", [(1, 1), (1.5, 1.5, 2)])
def test_the_edge_loss_is_least_on_the_images_edge_at_any_brightness(spacing_mm):
    loss, label = EdgeGuidedLoss(spacing_mm), (ball(15, spacing_mm) > 0).double()
    image = (ball(15, spacing_mm, shift_mm=3) > 0).double()
    costs = {shift: loss((3 * ball(15, spacing_mm, shift)).sigmoid(), label, image) for shift in (-3, 0, 3, 6)}
    assert min(costs, key=costs.get) == 3
    torch.testing.assert_close(loss(label, label, 400 * image - 100), loss(label, label, image), atol=1e-3, rtol=0)


@given(axes, st.floats(0, 3), st.integers(0, 99))
def test_the_edge_loss_equals_the_formula(axes, sigma_mm, seed):
    shape, spacing_mm = zip(*axes, strict=True)
    logits, target, image = sample(shape, seed)

    def slope(array):
        parts = [ndimage.sobel(array, axis, mode="nearest") / step for axis, step in enumerate(spacing_mm)]
        return np.sqrt(np.square(parts).sum(0) / (2 * 4 ** (len(shape) - 1)) ** 2 + 1e-10)

    smooth = {"sigma": sigma_mm / np.array(spacing_mm), "radius": [round(3 * sigma_mm / step) for step in spacing_mm]}
    edges = np.array([[slope(ndimage.gaussian_filter(each[0], **smooth, mode="nearest"))] for each in image.numpy()])
    boundary = np.array([[slope(1.0 * (each[0] == value)) for value in (1, 2)] for each in target.numpy()])
    surface = np.array([[slope(each[value]) for value in (1, 2)] for each in logits.softmax(1).numpy()])
    contrast = (edges * boundary).sum() / boundary.sum()
    expected = (surface / (1 + (edges / contrast) ** 2)).sum() / boundary.sum()
    assert EdgeGuidedLoss(spacing_mm, **LOGITS, sigma_mm=sigma_mm)(logits, target, image).item() == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("shape", "spacing_mm"), [((4, 3), (1, 2)), ((3, 3, 2), (1, 2, 3))])
def test_gradients_pass_gradcheck(shape, spacing_mm):
    logits, *others = sample(shape)
    assert torch.autograd.gradcheck(lambda scores: both(spacing_mm)(scores, *others), logits.requires_grad_())


@pytest.mark.parametrize("scale", [0, 1000])
def test_an_empty_flat_patch_and_saturated_scores_stay_finite(scale):
    logits = (scale * sample((5, 5, 5))[0].float()).requires_grad_()
    both((1, 1, 1))(logits, torch.zeros(2, 1, 5, 5, 5), torch.zeros(2, 1, 5, 5, 5)).backward()
    assert logits.grad.abs().max() < 1


def test_they_need_no_value_on_the_host():
    logits, target, image = (each.to("meta") for each in sample((4, 5, 6)))
    both((1, 1, 2))(logits.requires_grad_(), target, image).backward()
    assert logits.grad.is_meta


@pytest.mark.gpu
def test_a_gpu_gives_the_same():
    batch, loss = sample((8, 9, 10)), both((1, 1, 2))
    torch.testing.assert_close(loss(*(each.cuda() for each in batch)).cpu(), loss(*batch))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: SignedDistanceLoss((1, 0, 1)), "above 0"),
        (lambda: SignedDistanceLoss((3, 3), band_mm=2), "more than a voxel"),
        (lambda: SignedDistanceLoss((1, 1), band_mm=20), "mm_per_logit"),
        (lambda: SignedDistanceLoss((1, 1, 1), **LOGITS)(*sample((3, 3))), "each axis"),
        (lambda: both((1, 1))(*sample((3, 3))[:2]), "image must have"),
    ],
)
def test_wrong_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
