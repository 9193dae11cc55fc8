import copy
import itertools

import pytest
import torch
from monai.networks.nets import DynUNet

from levelseg.config.workflow import build
from levelseg.errors import InputError
from levelseg.networks import DeepSupervision, load_weights, save_weights, start_as_background, use_fast_layout
from tests.helpers import CONFIGS, REAL_CT, needs_real_ct


def unet(width=4, stride=2, **settings):
    torch.manual_seed(0)
    return DynUNet(3, 1, 3, [3] * 4, [1, stride, 2, 2], [stride, 2, 2], [width] * 4, **settings)


@pytest.mark.parametrize("norm", [("instance", {"affine": True}), "instance", "batch"])
@pytest.mark.parametrize("stride", [2, (2, 2, 1)])
def test_the_fast_layout_keeps_outputs_and_gradients(norm, stride):
    plain, images = unet(4, stride, norm_name=norm).double(), torch.randn(2, 1, 16, 24, 16, dtype=torch.float64)
    for parameter in plain.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    fast = copy.deepcopy(plain)
    use_fast_layout(fast, torch.device("cpu"))
    assert not any(type(module) is torch.nn.InstanceNorm3d for module in fast.modules())
    fast.upsamples[-1].transp_conv.register_forward_hook(lambda *_: pytest.fail("the kernels were not merged"))
    for training in (True, False):
        results = [
            (out := net.train(training)(images), torch.autograd.grad(out.square().sum(), list(net.parameters())))
            for net in (plain, fast)
        ]
        torch.testing.assert_close(*results)


@needs_real_ct
def test_the_fast_norm_equals_torchs_on_a_full_size_real_patch():
    preprocessing = build([CONFIGS / "train.yaml"], {}, "preprocessing")
    scan = preprocessing({"image": REAL_CT / "kits19_3mm" / "case_00000" / "imaging.nii.gz"})["image"]
    patch = scan.as_tensor()[None, :, :160, :160, :80]  # A corner, since much equal air is the worst for a long sum.
    torch.manual_seed(0)
    features, norm = torch.nn.Conv3d(1, 30, 3, padding=1)(patch).detach(), torch.nn.InstanceNorm3d(30)
    rounded = features.bfloat16()
    expected, expected_rounded = norm(features), norm(rounded.float())
    use_fast_layout(norm, torch.device("cpu"))
    assert (norm(features) - expected).abs().max() < 5e-5
    torch.testing.assert_close(norm(rounded).float(), expected_rounded, rtol=2**-8, atol=2e-3)


@pytest.mark.parametrize("side", [8, 16, 24])
def test_a_whole_networks_gradients_in_bfloat16_point_the_right_way(side):
    network, images, gradients = unet(8), torch.randn(2, 1, 32, side, 32), []
    use_fast_layout(network, torch.device("cpu"))
    for mixed in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            loss = network(images).float().square().mean()
        gradients.append(torch.autograd.grad(loss, [each for each in network.parameters() if each.ndim > 1]))
    for exact, rounded in zip(*gradients, strict=True):
        assert torch.cosine_similarity(exact.flatten(), rounded.flatten(), 0) > 0.9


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
    theirs, network = unet(deep_supervision=True, deep_supr_num=2), unet()
    ours, images = DeepSupervision(network, 2), torch.randn(1, 1, 16, 16, 16)
    assert not network.load_state_dict(theirs.state_dict(), strict=False).missing_keys
    ours.heads.load_state_dict(theirs.deep_supervision_heads.state_dict())
    enlarged = [torch.nn.functional.interpolate(scores, images.shape[2:]) for scores in ours(images)]
    torch.testing.assert_close(torch.stack(enlarged, 1), theirs(images))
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
