"""Saving and loading tensors, without running any code from the file."""

import io
from pathlib import Path
from typing import Any

import torch
from torch import nn

from levelseg.errors import InputError
from levelseg.files import write_bytes
from levelseg.imaging.grid import format_sizes

USUAL_CURE = "use the recipe and labels that it was trained with"


def save_tensors(content: Any, path: Path) -> None:
    buffer = io.BytesIO()  # Writing straight to a full disk, torch hides the cause.
    torch.save(content, buffer)
    write_bytes(path, buffer.getbuffer())


def load_tensors(path: Path) -> Any:
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (FileNotFoundError, PermissionError):
        raise
    except Exception as error:  # A damaged archive raises errors of many types.
        raise InputError(path, "is damaged, or holds more than tensors; copy it again") from error


def save_weights(network: nn.Module, path: Path) -> None:
    # Without copies: DynUNet lists most tensors twice, and torch stores what they share once.
    moved: dict[int, torch.Tensor] = {}
    state = {name: moved.setdefault(value.data_ptr(), value.cpu()) for name, value in network.state_dict().items()}
    save_tensors(state, path)


def load_weights(network: nn.Module, path: Path) -> None:
    load_state(network, load_tensors(path), path)


def load_state(network: nn.Module, state: dict[str, Any], path: Path, cure: str = USUAL_CURE) -> None:
    """Every tensor must be there, at its size. `path` is where they were read from."""
    wanted = network.state_dict()
    for name in [*wanted, *state]:
        stored, needed = (_describe(each.get(name)) for each in (state, wanted))
        if stored != needed:
            raise InputError(path, f"does not fit the network: {name} is {stored} there and {needed} here; {cure}")
    network.load_state_dict(state)


def _describe(tensor: Any) -> str:
    return format_sizes(tensor.shape) if isinstance(tensor, torch.Tensor) else "absent"
