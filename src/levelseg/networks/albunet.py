"""AlbuNet (Shvets et al., 2018), and the cascade and joint models that were built on it (Gobpradit, 2019)."""

from collections.abc import Sequence

import torch
from monai.networks.blocks import ChannelSELayer
from torch import Tensor, nn
from torch.nn import functional

from levelseg.errors import UsageError, require_choice
from levelseg.networks.encoder import Encoder

# The middle and the last width of each block, from the centre outwards.
PUBLISHED_DECODER = ((512, 256), (512, 256), (512, 256), (256, 64), (128, 128), (128, 32))
SE_PLACES = ("encoder", "decoder", "skips")
SE_REDUCTION, SIZE_MULTIPLE = 16, 64
# Gates begin nearly open, so that they do not halve what ImageNet's weights pass on. Most pixels are normal.
OPEN_GATE_LOGIT, PIXEL_PRIOR_LOGIT = 3, -2
# A few features of unit size would take thousands of steps to give logits that are sure.
LAST_NORM_GAIN = 8


class FrameNetwork(nn.Module):
    """Takes RGB from 0 to 255, with sides that are multiples of 64, and gives logits as (B, 2, H, W).

    Channel 0 is each pixel's. Channel 1 holds the whole frame's at every pixel; with no class head, that is the highest
    pixel's. `look` does only as much as the frame's logit needs, and `draw` the rest.
    """

    def look(self, images: Tensor) -> tuple[list[Tensor], Tensor | None]:
        raise NotImplementedError

    def draw(self, features: Sequence[Tensor]) -> Tensor:
        raise NotImplementedError

    def forward(self, images: Tensor) -> Tensor:
        features, frames = self.look(images)
        return as_scores(self.draw(features), frames)

    def load_pretrained(self) -> None:
        for encoder in (module for module in self.modules() if isinstance(module, Encoder)):
            encoder.load_pretrained()


class AlbuNet(FrameNetwork):
    """
    Args:
        squeeze: where there are squeeze-and-excitation blocks: any of "encoder", "decoder" and "skips".
        head_width: of the joint model's class head; None for no head.
        decoder_norm: whether the decoder has batch norm. The published one has none, and a narrow one stalls without.
        upsample_first: whether a block doubles the size before its convolutions, as published. Doubling after them
            takes a quarter of the work, and draws the logits at half the frame's size.
    """

    def __init__(
        self,
        encoder: Encoder,
        decoder_widths: Sequence[Sequence[int]] = PUBLISHED_DECODER,
        squeeze: Sequence[str] = (),
        head_width: int | None = None,
        decoder_norm: bool = False,
        upsample_first: bool = True,
    ) -> None:
        super().__init__()
        for place in squeeze:
            require_choice("squeeze", place, SE_PLACES)
        if len(decoder_widths) != len(PUBLISHED_DECODER):
            raise ValueError(f"decoder_widths must have {len(PUBLISHED_DECODER)} pairs, but is {decoder_widths}")
        self.encoder, outs = encoder, [last for _, last in decoder_widths]
        self.upsample_first = upsample_first
        skips = [*reversed(encoder.widths), 0]
        ins = [skips[0], *(before + skip for before, skip in zip(outs, skips, strict=False))]
        self.blocks = nn.ModuleList(
            nn.Sequential(_convolution(first, middle, decoder_norm), _convolution(middle, last, decoder_norm))
            for first, (middle, last) in zip(ins, decoder_widths, strict=True)
        )
        self.last = nn.Sequential(_convolution(outs[-1], outs[-1], decoder_norm), output := nn.Conv2d(outs[-1], 1, 1))
        nn.init.constant_(output.get_parameter("bias"), PIXEL_PRIOR_LOGIT)
        if decoder_norm:
            nn.init.constant_(self.last.get_parameter("0.1.weight"), LAST_NORM_GAIN)
        self.after_stages = _squeezes(encoder.widths, "encoder" in squeeze)
        self.on_skips = _squeezes(encoder.widths, "skips" in squeeze)
        self.after_blocks = _squeezes(outs, "decoder" in squeeze)
        self.head = ClassHead(encoder.widths[-1], head_width) if head_width else None

    def look(self, images: Tensor) -> tuple[list[Tensor], Tensor | None]:
        if any(side % SIZE_MULTIPLE for side in images.shape[2:]):
            raise UsageError(f"size must be a multiple of {SIZE_MULTIPLE}, but is {images.shape[-1]}")
        features = [functional.max_pool2d(self.encoder.stem(images), 2)]
        for stage, squeeze in zip(self.encoder.stages, self.after_stages, strict=True):
            features.append(squeeze(stage(features[-1])))
        return features[1:], None if self.head is None else self.head(features[-1])

    def draw(self, features: Sequence[Tensor]) -> Tensor:
        skips = [squeeze(each) for squeeze, each in zip(self.on_skips, features, strict=True)]
        drawn = functional.max_pool2d(features[-1], 2)
        for block, squeeze in zip(self.blocks, self.after_blocks, strict=True):
            drawn = squeeze(block(_doubled(drawn) if self.upsample_first else drawn))
            drawn = self.last(drawn) if block is self.blocks[-1] else drawn
            drawn = drawn if self.upsample_first else _doubled(drawn)
            drawn = torch.cat([drawn, skips.pop()], 1) if skips else drawn
        return drawn


class Cascade(FrameNetwork):
    """A ResNet that classifies, before a network that segments. They share no weight, and so learn apart."""

    def __init__(self, classifier: Encoder, segmenter: FrameNetwork) -> None:
        super().__init__()
        self.classifier, self.head, self.segmenter = classifier, nn.Linear(classifier.widths[-1], 1), segmenter

    def look(self, images: Tensor) -> tuple[list[Tensor], Tensor | None]:
        return [images], self.head(self.classifier(images).mean((2, 3)))[:, 0]

    def draw(self, features: Sequence[Tensor]) -> Tensor:
        return self.segmenter(features[0])[:, :1]


class ClassHead(nn.Module):
    """It pools first, so it takes any size. The maximum keeps a small lesion, which the mean would wash out."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.dense = nn.Sequential(nn.Linear(2 * channels, width), nn.ReLU(inplace=True), nn.Linear(width, 1))

    def forward(self, features: Tensor) -> Tensor:
        return self.dense(torch.cat([features.mean((2, 3)), features.amax((2, 3))], 1))[:, 0]


def as_scores(pixels: Tensor, frames: Tensor | None) -> Tensor:
    frames = pixels.amax((1, 2, 3)) if frames is None else frames
    return torch.cat([pixels, frames.to(pixels.dtype).view(-1, 1, 1, 1).expand_as(pixels)], 1)


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2, mode="bilinear")


def _convolution(channels_in: int, channels_out: int, norm: bool) -> nn.Module:
    convolution = nn.Conv2d(channels_in, channels_out, 3, padding=1, bias=not norm)
    if not norm:  # From torch's own start, little of the signal would be left after thirteen layers.
        nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    return nn.Sequential(convolution, *[nn.BatchNorm2d(channels_out)] * norm, nn.ReLU(inplace=True))


def _squeezes(widths: Sequence[int], wanted: bool) -> nn.ModuleList:
    return nn.ModuleList(_squeeze(width) if wanted else nn.Identity() for width in widths)


def _squeeze(width: int) -> nn.Module:
    layer = ChannelSELayer(2, width, min(SE_REDUCTION, width))
    nn.init.constant_(layer.get_parameter("fc.2.bias"), OPEN_GATE_LOGIT)
    return layer
