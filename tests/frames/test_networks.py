import copy
import math

import numpy as np
import pytest
import torch
from monai.transforms import Rotate
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional

from levelseg.config.workflow import build
from levelseg.custom_losses import JointLoss, LogJaccardLoss
from levelseg.errors import InputError
from levelseg.frames import SkippingInferer
from levelseg.networks import AlbuNet, Cascade, Encoder, use_fast_layout
from levelseg.networks.layout import fix_weights
from levelseg.networks.winograd import computing_in
from levelseg.phantoms.frames import make_frame
from levelseg.transforms.turn_frame import RandTurnFramed, rotated
from tests.frames.helpers import CONFIGS, REAL_FRAMES, needs_real_frames
from tests.helpers import levelseg


def resnet_34(state, images):
    """He et al.'s network, straight from the tensors."""

    def layer(features, convolution, norm, stride=1):
        weight = state[f"{convolution}.weight"]
        features = functional.conv2d(features, weight, None, stride, weight.shape[-1] // 2)
        return functional.batch_norm(
            features, *(state[f"{norm}.{n}"] for n in ("running_mean", "running_var", "weight", "bias"))
        )

    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    features = functional.max_pool2d(layer((images / 255 - mean) / deviation, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for stage, blocks in enumerate([3, 4, 6, 3], start=1):
        for name in (f"layer{stage}.{block}." for block in range(blocks)):
            stride = 1 + (f"{name}downsample.0.weight" in state)
            inner = layer(layer(features, f"{name}conv1", f"{name}bn1", stride).relu(), f"{name}conv2", f"{name}bn2")
            features = (
                inner + (layer(features, f"{name}downsample.0", f"{name}downsample.1", 2) if stride == 2 else features)
            ).relu()
    return features


@torch.no_grad()
def test_the_encoder_equals_an_independent_resnet_34_on_imagenets_weights():
    (encoder := Encoder(34, "imagenet").eval()).load_pretrained()
    images = torch.rand(1, 3, 96, 64, generator=torch.Generator().manual_seed(0)) * 255
    torch.testing.assert_close(encoder(images), resnet_34(load_file(encoder._fetch()), images), atol=1e-4, rtol=1e-4)


def test_weights_come_from_a_local_file_and_must_fit(tmp_path):
    state = Encoder(18, None, [4] * 4).resnet.state_dict()
    save_file(state, tmp_path / "a.safetensors")
    torch.save(
        {name: state[name] for name in state if "tracked" not in name} | {"fc.bias": torch.ones(9)}, tmp_path / "a.pth"
    )
    for name in ("a.safetensors", "a.pth"):
        (encoder := Encoder(18, str(tmp_path / name), [4] * 4)).load_pretrained()
        torch.testing.assert_close(encoder.resnet.state_dict(), state)
        with pytest.raises(InputError, match="does not fit"):
            Encoder(34, str(tmp_path / name), [4] * 4).load_pretrained()


def test_albunet_has_the_published_size_and_each_squeeze_can_be_switched():
    def millions(**options):
        with torch.device("meta"):
            return sum(weight.numel() for weight in AlbuNet(Encoder(34, None), **options).parameters()) / 1e6

    plain = millions()
    assert round(plain, 1) == 34.6
    added = [millions(squeeze=[place]) - plain for place in ("encoder", "decoder", "skips")]
    assert min(added) > 0 and millions(squeeze=["encoder", "decoder", "skips"]) == pytest.approx(plain + sum(added))


@pytest.mark.parametrize("depth", [34, 50, 101])
def test_the_cascades_halves_learn_apart(depth):
    cascade = Cascade(Encoder(depth, None, [2] * 4), AlbuNet(Encoder(18, None, [2] * 4), [[2, 2]] * 6))
    terms = JointLoss().terms(cascade(torch.rand(2, 3, 64, 64) * 255), torch.ones(2, 1, 64, 64))
    for term, learn in (("frame", {"classifier", "head"}), ("cross_entropy", {"segmenter"})):
        cascade.zero_grad()
        terms[term].backward(retain_graph=True)
        named = cascade.named_parameters(remove_duplicate=False)
        assert {name.split(".")[0] for name, each in named if each.grad is not None and each.grad.any()} == learn


@pytest.mark.parametrize("depth", [18, 50])
@torch.no_grad()
def test_the_fast_path_gives_the_plain_networks_logits(depth, monkeypatch):
    monkeypatch.setattr("levelseg.devices._cpu_has_bfloat16", lambda: False)
    torch.manual_seed(0)
    plain = AlbuNet(Encoder(depth, None, [64, 64, 16, 16]), [[8, 8]] * 6, ["skips"], 8, True, upsample_first=False)
    images = torch.rand(3, 3, 64, 128) * 255
    plain(images)  # The norms get statistics of their own.
    fix_weights(fast := copy.deepcopy(plain))
    use_fast_layout(fast, images.device)
    assert not any(isinstance(each, torch.nn.BatchNorm2d) for each in fast.modules())
    torch.testing.assert_close(SkippingInferer(None, False)(images, fast), plain.eval()(images), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("precision", ["auto", "bfloat16", "float32"])
@torch.no_grad()
def test_packed_kernels_give_torchs_own_features_at_any_size(precision, either_cpu):
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Conv2d(3, 20, 7, 2, 3, bias=False), nn.Conv2d(20, 64, 3, padding=1), nn.Conv2d(64, 1, 1))
    fix_weights(packed := copy.deepcopy(plain))
    for size in ((1, 3, 16, 16), (5, 3, 40, 22), (1, 3, 16, 16)):
        with computing_in(precision, (images := torch.randn(size)).device):
            expected = plain(images)
            torch.testing.assert_close(packed(images), expected, rtol=0, atol=2 * expected.abs().max().item() / 256)
    assert ("_packed" in vars(packed[0])) == (expected.dtype == torch.bfloat16 and packed[0]._is_native)


def test_a_narrow_encoder_learns_alike_in_the_fast_layout():
    torch.manual_seed(0)
    plain, images = Encoder(18, None, [6] * 4), torch.rand(4, 3, 64, 64) * 255
    use_fast_layout(fast := copy.deepcopy(plain), images.device)
    for network in (plain, fast):
        with computing_in("float32", images.device):
            network(images).square().mean().backward()
    ours, theirs = (each.resnet.layer2[0].downsample[0].weight.grad for each in (fast, plain))
    torch.testing.assert_close(ours, theirs, atol=0.02 * theirs.abs().max().item(), rtol=0)


def test_fixed_stages_hold_only_pretrained_kernels():
    def fixed(weights):
        named = Encoder(18, weights, [4] * 4, fixed_stages=2).resnet.named_parameters()
        return {(name.split(".")[0], weight.ndim) for name, weight in named if not weight.requires_grad}

    assert (fixed("imagenet"), fixed(None)) == ({("layer3", 4), ("layer4", 4)}, set())


def test_frames_turn_as_with_monai_and_their_masks_with_them():
    frame, mask = make_frame(0, True, 128)
    image = frame.transpose(2, 0, 1)
    theirs = Rotate(math.radians(-30), padding_mode="zeros")(image).numpy()
    assert np.abs(rotated(image, 30, Image.Resampling.BILINEAR) - theirs)[:, 20:-20, 20:-20].max() <= 1.01
    turn, seen = RandTurnFramed(90).set_random_state(0), set()
    for _ in range(40):
        turned = turn({"image": mask[None] * np.uint8(255), "label": mask[None]})
        assert ((turned["image"] > 127) != turned["label"]).sum() < 0.05 * mask.sum()
        seen.add(turned["label"].tobytes())
    assert {np.flip(mask, axes).tobytes() for axes in [(), 0, 1, (0, 1)]} < seen


def test_the_joint_losses_by_hand():
    scores, target = torch.zeros(2, 2, 2, 2), torch.zeros(2, 1, 2, 2)
    target[0, 0, 0] = 1
    jaccard, entropy = (1 + 1) / (4 + 2 - 1 + 1), math.log(2)
    losses = [JointLoss(1, classifies=False), JointLoss(1), JointLoss(2), JointLoss(3)]
    for loss in losses:
        loss.balance(positives=10, negatives=30)
    expected = [
        entropy - math.log(jaccard),
        2 * entropy - math.log(jaccard),
        2 * entropy,
        entropy + (3 + 1) / 2 * entropy,
    ]
    assert [loss(scores, target).item() for loss in losses] == pytest.approx(expected)


@pytest.mark.parametrize("logit", [-30.0, 0.0, 5.0])
def test_normal_frames_give_a_finite_loss_that_pushes_down(logit):
    scores = torch.full((2, 1, 64, 64), logit, requires_grad=True)
    (loss := LogJaccardLoss(sigmoid=True)(scores, torch.zeros_like(scores))).backward()
    assert 0 <= loss < 10 and (scores.grad > 0).all()


@pytest.mark.parametrize("loss", ["joint_2", "joint_3", "lsf_gac", "distance", "edge"])
def test_every_loss_of_the_bundle_reaches_the_scores(loss):
    function = build([CONFIGS / "train.yaml"], {"loss": loss}, "loss_function")
    scores, target = torch.randn(2, 2, 32, 32, requires_grad=True), torch.zeros(2, 1, 32, 32)
    target[0, :, 8:20, 8:20] = 1
    for name, term in function.terms(scores, target, torch.rand(2, 3, 32, 32) * 255).items():
        gradient = torch.autograd.grad(term, scores)[0]
        assert gradient.isfinite().all() and gradient[:, int(name == "frame")].any(), name


@pytest.mark.slow
@needs_real_frames
def test_reference_takes_real_steps_on_giana_frames(tmp_path):
    options = ["--recipe", "reference", "--max_steps", 2, "--batch_size", 2]
    assert levelseg("train", "capsule_endoscopy", REAL_FRAMES / "giana_figure", tmp_path / "run", *options) == 0
