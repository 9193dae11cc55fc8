"""MONAI's ResNet in 2D, with ImageNet's weights."""

from collections.abc import Sequence
from pathlib import Path

import torch
from monai.networks.nets import ResNet
from torch import Tensor, nn

from levelseg.errors import InputError, LevelsegError, one_line, require_choice
from levelseg.networks.weights import load_state, load_tensors

LAYERS = {18: [2, 2, 2, 2], 34: [3, 4, 6, 3], 50: [3, 4, 6, 3], 101: [3, 4, 23, 3]}
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Encoder(nn.Module):
    """Takes RGB from 0 to 255. It starts at random, and only `load_pretrained` reads or fetches anything.

    Args:
        weights: "imagenet", for torchvision's from Hugging Face; a .safetensors or .pth file with its names; or None.
        fixed_stages: so many of the deepest keep their kernels as they were loaded. They hold most of the weights.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, depth: int, weights: str | None, widths: Sequence[int] = (64, 128, 256, 512), fixed_stages: int = 0
    ) -> None:
        super().__init__()
        require_choice("depth", depth, LAYERS)
        require_choice("fixed_stages", fixed_stages, range(5))
        self.depth, self.weights = depth, weights
        self.widths = [width * (1 if depth < 50 else 4) for width in widths]
        # With MONAI's own first stride of 1, the weights would load and give wrong features.
        block, settings = "basic" if depth < 50 else "bottleneck", {"conv1_t_stride": 2, "bias_downsample": False}
        self.resnet = ResNet(block, LAYERS[depth], list(widths), 2, feed_forward=False, **settings)  # type: ignore[arg-type]
        for name, values in (("mean", IMAGENET_MEAN), ("deviation", IMAGENET_DEVIATION)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)
        for stage in self.stages[4 - fixed_stages :] if weights else ():
            for weight in stage.parameters():
                weight.requires_grad_(weight.ndim == 1)

    @property
    def stages(self) -> list[nn.Module]:
        return [self.resnet.layer1, self.resnet.layer2, self.resnet.layer3, self.resnet.layer4]

    def stem(self, images: Tensor) -> Tensor:
        return self.resnet.bn1(self.resnet.conv1((images - self.mean) / self.deviation)).relu_()

    def forward(self, images: Tensor) -> Tensor:
        features = self.resnet.maxpool(self.stem(images))
        for stage in self.stages:
            features = stage(features)
        return features

    def load_pretrained(self) -> None:
        if self.weights is None:
            return
        path = self._fetch() if self.weights == "imagenet" else Path(self.weights).expanduser()
        state = _read_safetensors(path) if path.suffix == ".safetensors" else load_tensors(path)
        counters = {name: value for name, value in self.resnet.state_dict().items() if name.endswith("_tracked")}
        load_state(self.resnet, counters | {name: state[name] for name in state if not name.startswith("fc.")}, path)

    def _fetch(self) -> Path:
        from huggingface_hub import hf_hub_download

        name = f"timm/resnet{self.depth}.tv_in1k"
        try:
            return Path(hf_hub_download(name, "model.safetensors"))
        except Exception as error:  # The hub's client has many types for having no connection.
            cure = "name a copy of its model.safetensors with --encoder_weights or --classifier_weights"
            raise LevelsegError(f"cannot fetch {name} from Hugging Face; {cure} ({one_line(error)})") from error


def _read_safetensors(path: Path) -> dict[str, Tensor]:
    from safetensors import SafetensorError
    from safetensors.torch import load

    try:
        return load(path.read_bytes())
    except SafetensorError as error:
        raise InputError(path, f"is damaged: {error}; copy it again") from error
