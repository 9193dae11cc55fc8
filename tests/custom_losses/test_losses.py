import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.losses import DiceLoss
from torch.nn import functional

from benchmarks.literal_losses import literal_gac, literal_lsf
from levelseg.custom_losses import (
    CrossEntropyLoss,
    GeodesicActiveContourLoss,
    LevelSetLoss,
    SoftDiceLoss,
    WeightedSumLoss,
)

LOGITS = {"softmax": True, "to_onehot_y": True}
shapes = st.lists(st.integers(2, 7), min_size=2, max_size=3)


def sample(shape, classes=3, seed=0, dtype=torch.float64):
    generator = torch.Generator().manual_seed(seed)
    logits = 2 * torch.randn(2, classes, *shape, generator=generator, dtype=dtype)
    return logits, torch.randint(classes, (2, 1, *shape), generator=generator)


def one_hot(target, classes):
    return functional.one_hot(target[:, 0], classes).movedim(-1, 1).double()


def full_sum():
    gac = GeodesicActiveContourLoss(**LOGITS, reduction="sum", length_scaling="range")
    losses = {"ce": CrossEntropyLoss(), "dice": SoftDiceLoss(**LOGITS), "lsf": LevelSetLoss(**LOGITS), "gac": gac}
    return WeightedSumLoss(losses, {"lsf": 1e-3, "gac": 5e-6}, ramps={"gac": [0.2, 0.6]})


def test_level_set_by_hand():
    kidney, truth = torch.tensor([[0.9, 0.2], [0.5, 0.0]]), torch.tensor([[1.0, 0.0], [0.0, 1.0]])
    loss = LevelSetLoss()(torch.stack([1 - kidney, kidney])[None], torch.stack([1 - truth, truth])[None])
    assert loss.item() == pytest.approx((0.6 + 0.3 + 0.0 + 1.5) / 4)


def test_level_set_is_one_for_a_perfect_prediction_of_two_classes():
    label = one_hot(sample((4, 5, 3))[1], 3)
    assert LevelSetLoss()(label, label).item() == pytest.approx(1.0)


@pytest.mark.parametrize(("shape", "response"), [((6, 4), 4), ((6, 4, 5), 16)])
def test_contour_length_of_a_flat_edge_by_hand(shape, response):
    half = torch.zeros(1, 1, *shape, dtype=torch.float64)
    half[:, :, 3:] = 1
    expected = (2 * response + 4 * 1e-4) / 6  # Two of six rows see the edge; the others give sqrt(1e-8).
    assert GeodesicActiveContourLoss(padding_mode="replicate")(half, half).item() == pytest.approx(expected)
    scaled = GeodesicActiveContourLoss(padding_mode="replicate", length_scaling="unit_step")
    assert scaled(half, half).item() == pytest.approx(expected / response)


def test_region_term_by_hand():
    flat, truth = torch.full((1, 1, 2, 2), 0.2), torch.tensor([[[[1.0, 0.0], [0.0, 0.0]]]])
    loss = GeodesicActiveContourLoss(alpha=3, padding_mode="replicate")(flat, truth)
    assert loss.item() == pytest.approx(3 * (0.8 + 3 * 0.2) / 4 + 1e-4)


def test_zero_padding_draws_a_contour_round_a_full_channel():
    full = torch.ones(1, 1, 3, 3)
    length = GeodesicActiveContourLoss(reduction="none")(full, full)[0, 0]
    corner = 18**0.5
    torch.testing.assert_close(length, torch.tensor([[corner, 4, corner], [4, 1e-4, 4], [corner, 4, corner]]))


@given(shapes, st.integers(2, 4), st.integers(0, 99))
def test_level_set_equals_the_formula(shape, classes, seed):
    logits, target = sample(shape, classes, seed)
    expected = literal_lsf(logits.softmax(1), one_hot(target, classes))
    torch.testing.assert_close(LevelSetLoss(**LOGITS)(logits, target), expected)


@pytest.mark.parametrize(
    ("reduction", "padding", "scaling"),
    list(itertools.product(["mean", "sum"], ["zeros", "replicate"], ["none", "range"])),
)
@given(shapes, st.integers(0, 99), st.floats(0, 5))
def test_contour_loss_equals_the_formula(reduction, padding, scaling, shape, seed, alpha):
    logits, target = sample(shape, seed=seed)
    loss = GeodesicActiveContourLoss(
        **LOGITS, reduction=reduction, alpha=alpha, padding_mode=padding, length_scaling=scaling
    )
    expected = literal_gac(logits.softmax(1), one_hot(target, 3), alpha, reduction, padding, scaling == "range")
    torch.testing.assert_close(loss(logits, target), expected)


@given(shapes, st.integers(0, 99), st.booleans(), st.booleans(), st.sampled_from(["mean", "sum", "none"]))
def test_soft_dice_equals_monais(shape, seed, batch, background, reduction):
    options = {"batch": batch, "include_background": background, "reduction": reduction, **LOGITS}
    ours, theirs = (kind(**options)(*sample(shape, seed=seed)).flatten() for kind in (SoftDiceLoss, DiceLoss))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("shape", [(4, 3), (3, 3, 2)])
@pytest.mark.parametrize("loss", [LevelSetLoss(**LOGITS), GeodesicActiveContourLoss(**LOGITS), full_sum()])
def test_gradients_pass_gradcheck(loss, shape):
    logits, target = sample(shape)
    assert torch.autograd.gradcheck(lambda scores: loss(scores, target), logits.requires_grad_())


@pytest.mark.parametrize("kind", [LevelSetLoss, GeodesicActiveContourLoss])
def test_options_mean_what_they_mean_in_monai(kind):
    logits, target = sample((4, 5))
    label = one_hot(target, 3)
    torch.testing.assert_close(kind(sigmoid=True)(logits, label), kind()(logits.sigmoid(), label))
    everything = kind(**LOGITS, include_background=True, reduction="none")(logits, target)
    assert everything.shape == logits.shape
    foreground = kind(**LOGITS, include_background=False, reduction="sum")(logits, target)
    torch.testing.assert_close(foreground, everything[:, 1:].sum())
    assert kind(sigmoid=True, include_background=False)(logits[:, :1], label[:, :1]) > 0


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_large_sums_do_not_overflow_under_autocast(dtype):
    logits, target = sample((48, 48, 24), dtype=torch.float32)
    loss = GeodesicActiveContourLoss(**LOGITS, reduction="sum")
    with torch.autocast("cpu", dtype):
        mixed = loss(logits.to(dtype), target)
    assert mixed > torch.finfo(torch.float16).max
    torch.testing.assert_close(mixed, loss(logits.to(dtype).float(), target))


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
@pytest.mark.parametrize("shape", [(5, 6), (4, 5, 6)])
def test_compiles_to_one_graph(backend, shape):
    logits, target = sample(shape, dtype=torch.float32)
    losses = full_sum(), torch.compile(full_sum(), fullgraph=True, backend=backend)
    eager, compiled = (torch.autograd.grad(loss(logits.requires_grad_(), target), logits) for loss in losses)
    torch.testing.assert_close(compiled, eager)


def test_needs_no_value_on_the_host():
    """A meta tensor has no values, so reading one fails."""
    logits = torch.empty(2, 3, 4, 5, 6, device="meta", requires_grad=True)
    full_sum()(logits, torch.empty(2, 1, 4, 5, 6, device="meta")).backward()
    assert logits.grad.device.type == "meta"


@pytest.mark.gpu
def test_a_gpu_gives_the_same_without_waiting():
    logits, target = sample((8, 9, 10))
    on_gpu = logits.cuda(), target.cuda()
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = full_sum()(*on_gpu)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.testing.assert_close(loss.cpu(), full_sum()(logits, target))


@pytest.mark.parametrize(("progress", "share"), [(0.1, 0), (0.3, 0.25), (0.9, 1)])
def test_a_ramp_raises_one_weight_and_leaves_the_reported_terms_whole(progress, share):
    loss, batch = full_sum(), sample((4, 5))
    whole = loss.terms(*batch)
    loss.set_progress(progress)
    torch.testing.assert_close(loss(*batch), whole["ce"] + whole["dice"] + whole["lsf"] + share * whole["gac"])
    torch.testing.assert_close(loss.terms(*batch), whole)


def test_weighted_sum_reports_terms_that_add_up():
    logits, target = sample((4, 5, 3))
    terms = full_sum().terms(logits, target)
    torch.testing.assert_close(terms["ce"], functional.cross_entropy(logits, target[:, 0]))
    torch.testing.assert_close(terms["lsf"], 1e-3 * LevelSetLoss(**LOGITS)(logits, target))
    torch.testing.assert_close(sum(terms.values()), full_sum()(logits, target))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: LevelSetLoss(softmax=True, sigmoid=True), "at most one"),
        (lambda: LevelSetLoss(reduction="max"), "'max'"),
        (lambda: GeodesicActiveContourLoss(padding_mode="wrap"), "'wrap'"),
        (lambda: GeodesicActiveContourLoss(length_scaling="area"), "'area'"),
        (lambda: LevelSetLoss()(*sample((3, 3))), "shape of input"),
        (lambda: WeightedSumLoss({"lsf": LevelSetLoss()}, {"lfs": 1}), "name lfs"),
    ],
)
def test_wrong_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
