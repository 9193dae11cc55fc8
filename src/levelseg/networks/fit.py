"""Checking a network against the config round it."""

import copy
from collections.abc import Sequence

import torch
from torch import nn

from levelseg.errors import UsageError, one_line
from levelseg.imaging.grid import format_sizes


def require_fit(network: nn.Module, patch_size: Sequence[int], classes: int, channels: int = 1) -> None:
    """Passes one patch through on the meta device, which computes shapes and no values."""
    try:
        scores = copy.deepcopy(network).to("meta").eval()(torch.empty(1, channels, *patch_size, device="meta"))
    except NotImplementedError:  # The network needs real values, so its first step will tell.
        return
    except (RuntimeError, ValueError) as error:
        if "meta" in str(error).lower():
            return
        rule = "each side must be a multiple of the product of its strides"
        raise UsageError(
            f"the network does not take a patch of {format_sizes(patch_size)}: {rule} ({one_line(error)})"
        ) from error
    if scores.shape[1:] != (classes, *patch_size):
        wanted = format_sizes([classes, *patch_size])
        raise UsageError(
            f"the network must give {wanted} scores for a patch, but gives {format_sizes(scores.shape[1:])}"
        )
