"""The choice of device and of precision."""

import torch

from levelseg.errors import UsageError, require_choice

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The named device; for "auto", CUDA if there is one, then Apple's MPS, then the CPU."""
    present = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if name == "auto":
        return torch.device(next(kind for kind, number in present.items() if number))
    kind, _, index = str(name).partition(":")
    if index and not (index.isascii() and index.isdigit()):
        raise UsageError(f"device must look like cpu, mps, cuda or cuda:1, but is {name!r}")
    require_choice("device", kind, ["auto", *present])
    if int(index or 0) >= present.get(kind, 0):
        raise UsageError(f"device {name} is not available on this machine")
    return torch.device(name)


def choose_devices(names: str | torch.device = "auto") -> list[torch.device]:
    """Several have commas between them, and "cuda:all" is every GPU that this process can see."""
    if names == "cuda:all":
        return [choose_device(f"cuda:{index}") for index in range(torch.cuda.device_count() or 1)]
    return [choose_device(name.strip()) for name in str(names).split(",")]


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """The named number type; for "auto", the fastest that the device computes natively."""
    require_choice("precision", name, ["auto", *PRECISIONS])
    if name != "auto":
        return PRECISIONS[name]
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
    return torch.bfloat16 if device.type == "cpu" and _cpu_has_bfloat16() else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    if dtype == torch.float32:
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, dtype)


def _cpu_has_bfloat16() -> bool:
    # oneDNN also accepts bfloat16 on plain AVX-512, but emulates it, more slowly than float32.
    return bool(torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported())
