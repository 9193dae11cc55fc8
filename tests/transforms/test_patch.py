from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.transforms import Affine, Flip, create_rotate, create_scale

from levelseg.transforms import RandPatchd

seeds = st.integers(0, 10_000)


def ball(shape=(60, 60, 30), spacing=(1, 1, 2), centre=(30, 30, 15), radius_mm=9):
    offsets = (np.moveaxis(np.indices(shape), 0, -1) - centre) * spacing
    label = (np.linalg.norm(offsets, axis=-1) <= radius_mm).astype(np.uint8)
    image = label[None].astype(np.float32)
    return {"image": image, "label": label[None], "spacing_mm": spacing, "foreground": [np.array([centre])]}


def cut(data, seed, *arguments, **settings):
    return RandPatchd(*arguments, **settings).set_random_state(seed)(data)


@given(seeds)
def test_image_and_label_move_together(seed):
    settings = {"rotate_degrees": 30, "rotate_prob": 0.7, "zoom_range": (0.8, 1.3), "zoom_prob": 0.7}
    patch = cut(
        ball(), seed, (40, 40, 20), foreground_prob=1, warp_mm=2, warp_prob=0.5, mirror_axes=(0, 1, 2), **settings
    )
    assert patch["label"].sum() > 200
    assert ((patch["image"] > 0.5) != patch["label"]).sum() < 0.1 * patch["label"].sum()


@given(seeds)
def test_a_ball_stays_round_when_thick_slices_are_rotated(seed):
    label = cut(ball(), seed, (60, 60, 30), rotate_degrees=60, rotate_prob=1)["label"][0]
    spread_mm = np.linalg.eigvalsh(np.cov((label.nonzero().numpy() * (1, 1, 2)).T)) ** 0.5
    np.testing.assert_allclose(spread_mm, 9 / 5**0.5, rtol=0.06)


def test_zoom_equals_monais():
    data = ball()
    expected, _ = Affine(scale_params=(1 / 1.25,) * 3, padding_mode="zeros")(torch.from_numpy(data["image"]))
    patch = cut(data, 0, (60, 60, 30), zoom_range=(1.25, 1.25), zoom_prob=1)
    torch.testing.assert_close(patch["image"], expected.as_tensor(), atol=1e-4, rtol=0)


@given(st.tuples(*[st.floats(-40, 40)] * 3))
def test_rotation_with_zoom_and_mirroring_equals_monais(degrees):
    data = ball((30, 30, 30), (1, 1, 1), centre=(11, 16, 18), radius_mm=6)
    settings = {"rotate_prob": 1, "zoom_range": (1.25, 1.25), "zoom_prob": 1, "mirror_axes": [1]}
    transform = RandPatchd((30, 30, 30), **settings)
    draws = iter([np.array(degrees), 1.25])
    transform.R = SimpleNamespace(random=lambda: 0, randint=lambda low, _: low, uniform=lambda *_: next(draws))
    x, y, z = (create_rotate(3, angles) for angles in np.diag(np.radians(degrees)))
    moved, _ = Affine(affine=z @ y @ x @ create_scale(3, [0.8] * 3), padding_mode="zeros")(torch.tensor(data["image"]))
    torch.testing.assert_close(transform(data)["image"], Flip(1)(moved).as_tensor(), atol=1e-4, rtol=0)


@pytest.mark.gpu
def test_a_gpu_cuts_the_same_patch():
    settings = {"rotate_degrees": 30, "rotate_prob": 1, "warp_mm": 2, "warp_prob": 1, "mirror_axes": (0, 1, 2)}
    on_cpu, on_gpu = (cut(ball() | {"device": name}, 0, (40, 40, 20), **settings)["image"] for name in ("cpu", "cuda"))
    assert on_gpu.is_cuda
    torch.testing.assert_close(on_gpu.cpu(), on_cpu, atol=1e-3, rtol=0)


@given(seeds)
def test_a_thin_scan_is_padded_and_kept_whole(seed):
    data = ball()
    patch = cut(data, seed, (60, 60, 44), pad_value=-2.5)
    assert (patch["image"] == -2.5).sum() == 60 * 60 * 14
    assert patch["label"].sum() == data["label"].sum()


@pytest.mark.parametrize(("foreground_prob", "least", "most"), [(0, 0, 15), (0.5, 35, 70), (1, 100, 100)])
def test_foreground_is_oversampled_as_often_as_asked(foreground_prob, least, most):
    data = ball(centre=(5, 5, 3), radius_mm=3)
    hits = sum(cut(data, seed, (12, 12, 8), foreground_prob=foreground_prob)["label"].any() for seed in range(100))
    assert least <= hits <= most


def test_only_the_named_axes_are_mirrored():
    data = ball(centre=(10, 10, 5))
    corners = {
        tuple(cut(data, seed, (60, 60, 30), mirror_axes=[1])["label"][0].nonzero()[0].tolist()) for seed in range(9)
    }
    assert corners == {(1, 10, 5), (1, 49, 5)}


def test_a_scan_with_no_foreground_gives_a_patch():
    assert cut(ball() | {"foreground": []}, 0, (8, 8, 8), foreground_prob=1)["image"].shape == (1, 8, 8, 8)


@pytest.mark.parametrize(("cases", "expected"), [(5, 0.8), (20, 0.2)])
def test_zoom_is_rarer_with_more_cases(cases, expected):
    data, settings = ball() | {"case_count": cases}, {"zoom_range": (1.5, 2), "zoom_prob": 0.8, "few_cases": 5}
    sizes = [cut(data, seed, (60, 60, 30), **settings)["label"].sum() for seed in range(100)]
    assert np.mean(np.greater(sizes, data["label"].sum())) == pytest.approx(expected, abs=0.1)
