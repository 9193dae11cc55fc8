import copy

import pytest
import torch
from monai.networks.nets import DynUNet

from levelseg.networks import DeepSupervision
from levelseg.networks.tensor_cores import PaddedUpBlock, use_tensor_cores


def network(channels=1, **settings):
    torch.manual_seed(0)
    unet = DynUNet(3, channels, 3, [3] * 3, [1, (2, 2, 1), 2], [(2, 2, 1), 2], [6, 34, 48], **settings)
    for parameter in unet.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return DeepSupervision(unet, 1)


def results(module, images):
    outputs = module(images)
    gradients = torch.autograd.grad(sum(output.sin().sum() for output in outputs), list(module.parameters()))
    return outputs, gradients, list(module.buffers())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("norm", "channels"), [(("instance", {"affine": True}), 1), ("instance", 2), ("batch", 1)])
def test_one_compiled_graph_gives_the_plain_networks_scores_gradients_and_statistics(device, norm, channels):
    plain = network(channels, norm_name=norm).double().to(device)
    use_tensor_cores(padded := copy.deepcopy(plain))
    assert type(padded.network.upsamples[0]) is PaddedUpBlock
    torch.compiler.reset()
    compiled = torch.compile(padded, fullgraph=True, backend="inductor" if device == "cuda" else "eager")
    images = torch.randn(2, channels, 8, 12, 6, dtype=torch.float64, device=device)
    torch.testing.assert_close(results(compiled, images), results(plain, images))
    torch.testing.assert_close(padded(images), plain(images))


@pytest.mark.parametrize("change", [{"dropout": 0.1}, {"res_block": True}, {"trans_bias": True}, {"act_name": "gelu"}])
def test_other_networks_are_left_alone(change):
    use_tensor_cores(other := network(**change))
    assert [type(module) for module in other.modules()] == [type(module) for module in network(**change).modules()]
