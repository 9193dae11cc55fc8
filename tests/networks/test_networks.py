import copy
import itertools

import pytest
import torch
from monai.networks.nets import DynUNet

from levelseg.errors import InputError
from levelseg.networks import DeepSupervision, load_weights, save_weights, start_as_background, use_fast_layout


def unet(width=4, **settings):
    torch.manual_seed(0)
    return DynUNet(3, 1, 3, [3] * 4, [1, 2, 2, 2], [2, 2, 2], [width] * 4, **settings)


def test_the_fast_layout_keeps_outputs_and_gradients():
    plain, images = unet().double(), torch.randn(2, 1, 16, 16, 16, dtype=torch.float64)
    fast = copy.deepcopy(plain)
    use_fast_layout(fast, torch.device("cpu"))
    assert not any(type(module) is torch.nn.InstanceNorm3d for module in fast.modules())
    results = [
        (out := net(images), torch.autograd.grad(out.square().sum(), list(net.parameters()))) for net in (plain, fast)
    ]
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.nn.Conv3d(48, 48, 3, padding=1),
        lambda: torch.nn.Conv3d(48, 48, 3, stride=2, padding=1),
        lambda: torch.nn.ConvTranspose3d(48, 48, 2, stride=2),
    ],
    ids=["plain", "strided", "transposed"],
)
def test_gradients_in_bfloat16_are_right_at_the_smallest_sizes(make):
    torch.manual_seed(0)
    layer = make()
    use_fast_layout(layer, torch.device("cpu"))
    for shape in itertools.product([1, 2, 4, 5], repeat=3):
        features, gradients = torch.randn(2, 48, *shape), []
        for mixed in (False, True):
            with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
                gradients += torch.autograd.grad(layer(features).float().square().sum(), layer.weight)
        assert (gradients[1] - gradients[0]).abs().max() < 0.03 * gradients[0].abs().max(), shape


def test_deep_supervision_equals_monais_and_leaves_the_network_plain():
    theirs, network = unet(deep_supervision=True, deep_supr_num=2, deep_supr_output="list"), unet()
    ours, images = DeepSupervision(network, 2), torch.randn(1, 1, 16, 16, 16)
    assert not network.load_state_dict(theirs.state_dict(), strict=False).missing_keys
    ours.heads.load_state_dict(theirs.deep_supervision_heads.state_dict())
    torch.testing.assert_close(ours(images), theirs(images))
    assert network.state_dict().keys() == unet().state_dict().keys()


def test_a_prior_makes_every_output_start_as_background():
    network = start_as_background(DeepSupervision(unet(), 1), classes=3, probability=0.98)
    assert [
        scores.softmax(1)[0, 0].mean().item() for scores in network(torch.zeros(1, 1, 16, 16, 16))
    ] == pytest.approx([0.98] * 2, abs=0.005)


def test_weights_load_strictly_and_run_no_code(tmp_path):
    path = tmp_path / "model.pt"
    save_weights(unet(), path)
    with pytest.raises(InputError, match="is 4×1×3×3×3 there and 8×1×3×3×3 here"):
        load_weights(unet(8), path)
    torch.save({"model": unet().state_dict()}, path)
    with pytest.raises(InputError, match="is absent there"):
        load_weights(unet(), path)
    torch.save(unet(), path)
    with pytest.raises(InputError, match="more than tensors"):
        load_weights(unet(), path)
