import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.networks.nets import DynUNet
from torch import nn
from torch.nn import functional

from levelseg import devices
from levelseg.inference import WindowInferer
from levelseg.networks import tiles, use_fast_layout, winograd
from levelseg.networks.cores import share_among_cores
from levelseg.networks.winograd import WinogradConvolutions, computing_in
from levelseg.threads import map_in_threads


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch):
    monkeypatch.setattr(winograd, "LEAST_TILES", 1)
    monkeypatch.setattr(winograd, "LEAST_CHANNELS_2D", 24)
    monkeypatch.setattr(winograd, "LEAST_FIXED_TILES", 1)
    monkeypatch.setattr(devices, "_cpu_has_bfloat16", lambda: False)


def with_gradients(layer, images):
    output = layer(images.requires_grad_())
    return output, *torch.autograd.grad(
        output.sin().sum(), [images, *(each for each in layer.parameters() if each.requires_grad)]
    )


@given(
    counts=st.lists(st.integers(1, 5), min_size=2, max_size=3),
    channels=st.sampled_from([(24, 30), (30, 24), (32, 32)]),
    batch=st.integers(1, 3),
    bias=st.booleans(),
    learns=st.booleans(),
    piece=st.sampled_from([1, 7, 30, 100]),
)
def test_it_gives_torchs_convolution_and_gradients(counts, channels, batch, bias, learns, piece):
    torch.manual_seed(0)
    layer = (nn.Conv3d if len(counts) == 3 else nn.Conv2d)(*channels, 3, padding=1, bias=bias).requires_grad_(learns)
    images = torch.randn(batch, channels[0], *(4 * number for number in counts))
    with pytest.MonkeyPatch.context() as patch, WinogradConvolutions():
        patch.setitem(tiles.PIECE_TILES, len(counts), piece)
        results = with_gradients(layer, images)
    assert not torch.equal(results[0], layer(images))
    for fast, plain in zip(results, with_gradients(layer, images), strict=True):
        torch.testing.assert_close(fast, plain, atol=2e-5 * plain.abs().max().item(), rtol=0)


@pytest.mark.parametrize("stride", [2, (2, 2, 1)])
def test_a_whole_network_learns_the_same(stride):
    torch.manual_seed(0)
    # A smooth activation, as a kink would turn the least rounding into another gradient.
    plain = DynUNet(3, 1, 3, [3] * 3, [1, stride, 2], [stride, 2], [24, 30, 32], act_name="gelu")
    fast, images = copy.deepcopy(plain), torch.randn(2, 1, 16, 16, 16)
    use_fast_layout(fast, images.device)
    with computing_in("auto", images.device):
        results = with_gradients(fast, images)
    for ours, theirs in zip(results, with_gradients(plain, images), strict=True):
        torch.testing.assert_close(ours, theirs, atol=2e-4 * theirs.abs().max().item(), rtol=0)


@pytest.mark.parametrize(
    "change",
    [{"stride": 2}, {"padding": 0}, {"dilation": 2}, {"groups": 2}, {"kernel_size": (1, 3, 3)}, {"out_channels": 3}],
)
@torch.no_grad()
def test_other_convolutions_are_left_alone(change):
    layer = nn.Conv3d(**{"in_channels": 48, "out_channels": 48, "kernel_size": 3, "padding": 1} | change)
    images = torch.randn(1, 48, 8, 8, 8)
    with WinogradConvolutions():
        within = layer(images)
    assert torch.equal(within, layer(images))


def test_a_fixed_weight_that_is_loaded_anew_takes_effect():
    layer, other = (nn.Conv2d(24, 24, 3, padding=1).requires_grad_(False) for _ in range(2))
    images = torch.randn(1, 24, 8, 8)
    with WinogradConvolutions():
        layer(images)
        layer.load_state_dict(other.state_dict())
        assert torch.equal(layer(images), other(images))


def test_a_call_that_gives_only_its_padding_gains_too():
    """As `MergedUpBlock` makes."""
    images, kernel = torch.randn(1, 24, 8, 8, 4), torch.randn(24, 24, 3, 3, 3)
    with WinogradConvolutions():
        within = functional.conv3d(images, kernel, padding=(1, 1, 1))
    assert 0 < (within - functional.conv3d(images, kernel, padding=1)).abs().max() < 0.01


def test_odd_lengths_are_left_alone():
    images, kernel = torch.randn(1, 24, 8, 6, 4), torch.randn(24, 24, 3, 3, 3)
    with WinogradConvolutions():
        within = functional.conv3d(images, kernel, padding=(1, 1, 1))
    assert torch.equal(within, functional.conv3d(images, kernel, padding=1))


def test_the_inferer_uses_it_without_bfloat16_unless_float32_is_asked_for():
    layer, images = nn.Conv3d(24, 24, 3, padding=1), torch.randn(1, 24, 8, 8, 8)
    auto, exact = (WindowInferer([8, 8, 8], precision=name)(images, layer) for name in ("auto", "float32"))
    assert torch.equal(exact, layer(images))
    assert 0 < (auto - exact).abs().max() < 5e-5


def test_each_worker_has_one_core_and_no_other_thread_loses_any():
    cores = torch.get_num_threads()
    shares = share_among_cores(lambda items: (list(items), torch.get_num_threads()), range(7))
    assert [item for items, _ in shares for item in items] == list(range(7))
    assert {threads for _, threads in shares} == {cores // min(cores, 8)}
    assert torch.get_num_threads() == next(map_in_threads(lambda _: torch.get_num_threads(), [0], 1)) == cores
