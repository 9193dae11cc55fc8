import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from levelseg import devices
from levelseg.inference import WindowInferer
from levelseg.networks import winograd
from levelseg.networks.winograd import WinogradConvolutions


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    tiles=st.integers(1, 5),
    sides=st.tuples(st.integers(1, 7), st.integers(1, 7)),
    batch=st.integers(1, 2),
    bias=st.booleans(),
    piece=st.sampled_from([1, 5000, 2**22]),
)
@torch.no_grad()
def test_it_gives_torchs_convolution(tiles, sides, batch, bias, piece):
    torch.manual_seed(0)
    layer, images = nn.Conv3d(24, 30, 3, padding=1, bias=bias), torch.randn(batch, 24, 4 * tiles, *sides)
    with pytest.MonkeyPatch.context() as patch, WinogradConvolutions():
        patch.setattr(winograd, "PIECE_VALUES", piece)
        fast = layer(images)
    assert not torch.equal(fast, layer(images))
    torch.testing.assert_close(fast, layer(images), atol=5e-5, rtol=0)


@pytest.mark.parametrize(
    "change",
    [{"stride": 2}, {"padding": 0}, {"dilation": 2}, {"groups": 2}, {"kernel_size": (1, 3, 3)}, {"out_channels": 3}],
)
@torch.no_grad()
def test_other_convolutions_are_left_alone(change):
    layer = nn.Conv3d(**{"in_channels": 48, "out_channels": 48, "kernel_size": 3, "padding": 1} | change)
    images = torch.randn(1, 48, 8, 6, 6)
    with WinogradConvolutions():
        within = layer(images)
    assert torch.equal(within, layer(images))


@pytest.mark.parametrize(("length", "learns"), [(6, False), (8, True)])
def test_odd_lengths_and_training_are_left_alone(length, learns):
    images, kernel = torch.randn(1, 24, length, 4, 4), torch.randn(24, 24, 3, 3, 3)
    with torch.set_grad_enabled(learns), WinogradConvolutions():
        within = functional.conv3d(images, kernel, padding=(1, 1, 1))
    assert torch.equal(within, functional.conv3d(images, kernel, padding=1))


def test_the_inferer_uses_it_without_bfloat16_unless_float32_is_asked_for(monkeypatch):
    monkeypatch.setattr(devices, "_cpu_has_bfloat16", lambda: False)
    layer, images = nn.Conv3d(24, 24, 3, padding=1), torch.randn(1, 24, 8, 8, 8)
    auto, exact = (WindowInferer([8, 8, 8], precision=name)(images, layer) for name in ("auto", "float32"))
    assert torch.equal(exact, layer(images))
    assert 0 < (auto - exact).abs().max() < 5e-5
