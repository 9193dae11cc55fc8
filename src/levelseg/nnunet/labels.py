"""nnU-Net's labels or regions, as our classes."""

import re
from itertools import combinations
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from levelseg.errors import InputError
from levelseg.files import read_json
from levelseg.nnunet.plans import whole

# The logit of a class that no region leads to.
NEVER = -30.0


class Labels:
    """From dataset.json. Names are made plain, so that a downloaded model can put no expression in a config."""

    def __init__(self, folder: Path) -> None:
        content = read_json(path := folder / "dataset.json")
        if len(channels := content.get("channel_names") or content["modality"]) != 1:
            raise InputError(path, f"must have one channel, a CT, but has {', '.join(map(str, channels.values()))}")
        named = {_plain(name): whole(values, 1) for name, values in content["labels"].items() if name != "ignore"}
        if len(named) < len(content["labels"].keys() - {"ignore"}):
            raise InputError(path, "has labels whose names differ only in case or punctuation; rename one")
        has_regions = any(len(values) > 1 for values in named.values())
        self._regions = {name: values for name, values in named.items() if has_regions and any(values)}
        self._painted = whole(content["regions_class_order"]) if has_regions else []
        if len(set(self._painted) - {0}) != len(self._regions):
            raise InputError(path, f"must paint each region with a label of its own, but has the order {self._painted}")
        for (name, one), (later, other) in combinations(self._regions.items(), 2):
            if set(one) & set(other) and not set(other) <= set(one):
                raise InputError(path, f"has the regions {name} and {later}, which overlap but are not nested")
        self.names = {value: f"label_{value}" for values in named.values() for value in values} | {0: "background"}
        self.names |= {values[0]: name for name, values in named.items() if not has_regions}
        for (name, values), value in zip(self._regions.items(), self._painted, strict=True):
            self.names[value] = name if values == [value] else f"{name}_only"

    def config_keys(self) -> dict[str, Any]:
        regions = {name: [self.names[value] for value in values] for name, values in self._regions.items()}
        return {"labels": {self.names[value]: value for value in sorted(self.names)}, "regions": regions or None}

    def with_class_head(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """A region's class gets that region's logit, plus the logit of the class of the region round it.

        So the best class is what nnU-Net paints, unless its regions contradict each other. The sum is linear, which
        keeps every outline in place as windows are blended and resampled.
        """
        if not self._regions:
            return weights
        sums, regions = torch.zeros(len(self.names), len(self._regions)), list(map(set, self._regions.values()))
        for index, value in enumerate(self._painted):
            around = [self._painted[earlier] for earlier in range(index) if regions[index] <= regions[earlier]]
            sums[value] = sums[around[-1] if around else 0] + torch.eye(len(regions))[index]
        unpainted = torch.tensor([value not in (0, *self._painted) for value in range(len(self.names))])
        kernel, bias = torch.tensordot(sums, weights["head.weight"].float(), 1), sums @ weights["head.bias"].float()
        return weights | {"head.weight": kernel, "head.bias": bias + NEVER * unpainted}


def _plain(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name.lower()).strip("_") or "label"
