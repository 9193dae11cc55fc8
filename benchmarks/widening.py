"""A narrow run, padded with zero channels to the published widths: the same masks, at the full network's cost."""

import shutil
from pathlib import Path

import torch
import yaml

from benchmarks.peers.stock_monai import WIDTHS
from levelseg import Segmenter
from levelseg.config.bundles import read_config
from levelseg.config.workflow import build
from levelseg.files import atomic_folder
from levelseg.networks import save_weights
from levelseg.runs import Run


def widen(narrow_dir: Path, wide_dir: Path) -> None:
    narrow = Segmenter.load(narrow_dir).network.state_dict()
    with atomic_folder(wide_dir) as partial:
        shutil.copytree(narrow_dir, partial, dirs_exist_ok=True)
        config = Run(partial).inference_config
        for file in (config, config.with_name("train.yaml")):
            file.write_text(yaml.safe_dump(read_config(file) | {"filters": WIDTHS}))
        wide = build([config], {}, "network_def")
        for name, weight in wide.state_dict().items():
            if not name.startswith("skip_layers"):  # These are the same tensors again.
                _embed(narrow[name], weight, takes_skip=name.endswith("conv_block.conv1.conv.weight"))
        save_weights(wide, Run(partial).weights)


def _embed(small: torch.Tensor, large: torch.Tensor, takes_skip: bool) -> None:
    """The input of a decoder stage is two blocks of channels, and each is padded by itself."""
    large.zero_()
    pairs = zip(small.chunk(2, 1), large.chunk(2, 1), strict=True) if takes_skip else [(small, large)]
    for source, target in pairs:
        target[tuple(map(slice, source.shape))] = source
