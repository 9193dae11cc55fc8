"""nnU-Net's checkpoints, read without running anything in them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from levelseg.errors import InputError, UsageError
from levelseg.networks.weights import load_tensors

# Those of nnU-Net's own trainers that change only how the usual network learns.
USUAL_TRAINER = re.compile(
    r"nnUNetTrainer(_?(\d+ep(ochs?)?|warmup|noDummy2DDA|NoMirroring|onlyMirror01|NoDA|DA5|DAOrd0|DASegOrd0|Segord0|ord0|NoDeepSupervision"
    r"|CosAnneal|(Vanilla)?Ada[mn](\den\d)?|(CE|Dice|DiceCE|Topk10|DiceTopK10)Loss|LS01|noSmooth|probabilisticOversampling"
    r"|0\d\d))*",
    re.IGNORECASE,
)
RENAMED = {
    r"^encoder\.stem\.convs\.0\.": "stem.",
    r"^encoder\.stages\.(\d+)\.(?:0\.convs|blocks)\.": r"stages.\1.",
    r"^decoder\.stages\.(\d+)\.convs\.": r"decoder.\1.",
    r"^decoder\.transpconvs\.": "ups.",
}
# Second names for other tensors, biases that a norm takes off again, and heads that only training uses.
UNUSED = re.compile(r"^decoder\.(encoder|seg_layers)\.|\.all_modules\.|\.conv\.bias$")


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    trainer: str
    configuration: str
    mirror_axes: list[int]
    weights: dict[str, Tensor]

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        with torch.serialization.safe_globals(_numpy_numbers()):
            content = load_tensors(path)
        mirror_axes = [int(axis) for axis in content.get("inference_allowed_mirroring_axes") or ()]
        names = str(content["trainer_name"]), str(content["init_args"]["configuration"])
        return cls(path, *names, mirror_axes, _renamed(content["network_weights"]))

    def require_usual_trainer(self) -> None:
        if not USUAL_TRAINER.fullmatch(self.trainer):
            cure = "if it leaves the network and its outputs as they are planned, add --any_trainer"
            raise InputError(self.path, f"is from {self.trainer}, which could have changed the network; {cure}")


def find_checkpoints(model: Path, fold: str | None, name: str) -> list[Path]:
    """Of every numbered fold, as nnU-Net would use them; or else of fold_all."""
    folders = [model / f"fold_{fold}"] if fold else sorted(model.glob("fold_[0-9]*")) or list(model.glob("fold_all"))
    if not folders or not (model / "plans.json").is_file():
        rule = "must be a result folder of nnU-Net v2, with plans.json and fold_0 or another"
        inner = next(model.glob("*/plans.json"), None)
        raise UsageError(f"{model}: {rule}" + (f"; name one such as {inner.parent}" if inner else ""))
    for folder in folders:
        if not (folder / name).is_file():
            raise InputError(folder, f"has no {name}; name another with --checkpoint, or one fold with --fold")
    return [folder / name for folder in folders]


def _renamed(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    stages = sum(bool(re.fullmatch(r"decoder\.seg_layers\.\d+\.bias", name)) for name in weights)
    renamed: dict[str, Tensor] = {}
    for name, tensor in weights.items():
        for pattern, replacement in {**RENAMED, rf"^decoder\.seg_layers\.{stages - 1}\.": "head."}.items():
            name = re.sub(pattern, replacement, name)
        renamed |= {} if UNUSED.search(name) else {name: tensor}
    ups = (name for name in list(renamed) if re.fullmatch(r"ups\.\d+\.weight", name))
    return {name.replace("weight", "bias"): torch.zeros(renamed[name].shape[1]) for name in ups} | renamed


def _numpy_numbers() -> list[Any]:
    """nnU-Net logs NumPy's numbers in its checkpoints, under the names that NumPy 1 or 2 has for them."""
    scalar, empty_array = np.float32(0).__reduce__()[0], np.zeros(0).__reduce__()[0]
    makers = {"scalar": scalar, "_reconstruct": empty_array}
    named = [(make, f"numpy.{core}.multiarray.{name}") for name, make in makers.items() for core in ("core", "_core")]
    return [*named, np.dtype, np.ndarray, *(type(np.dtype(kind)) for kind in ("f2", "f4", "f8", "i4", "i8", "?"))]
