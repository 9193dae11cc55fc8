"""One window of the published network, which has instance norm, by each way of running it on a CPU.

ONNX Runtime is timed if `onnx` and `onnxruntime` are installed.
"""

import importlib.util
import io
import os
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from benchmarks.peers.stock_monai import PATCH, build_network
from benchmarks.timing import median_seconds
from levelseg.devices import autocast, choose_precision
from levelseg.inference import WindowInferer

Call = Callable[[torch.Tensor], object]


def plain(network: nn.Module) -> Call:
    return network


def ours(network: nn.Module, precision: str = "auto") -> Call:
    return lambda window: WindowInferer(PATCH, precision=precision)(window, network)


def compiled(network: nn.Module) -> Call:
    fast = torch.compile(network.to(memory_format=torch.channels_last_3d), options={"freezing": True})
    return lambda window: autocast(window.device, choose_precision("auto", window.device))(fast)(window)


def onnx_runtime(network: nn.Module) -> Call:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Its official builds send some, from the moment that they load.
    import onnxruntime

    torch.onnx.export(network, (torch.zeros(1, 1, *PATCH),), model := io.BytesIO(), input_names=["x"], dynamo=False)
    session = onnxruntime.InferenceSession(model.getvalue(), providers=["CPUExecutionProvider"])
    return lambda window: session.run(None, {"x": window.numpy()})


@torch.no_grad()
def seconds(name: str, make: Callable[[nn.Module], Call], **settings: Any) -> float:
    network, window = build_network(**settings), torch.randn(1, 1, *PATCH)
    started = time.perf_counter()
    (call := make(network))(window)
    first, each = time.perf_counter() - started, median_seconds(lambda: call(window), 2)
    print(f"{name}: {each:.2f} s a window; {first:.1f} s until the first is done", flush=True)
    return each


def main() -> None:
    own = seconds("Ours", ours)
    seconds("Ours, with batch norm", ours, norm="batch")
    seconds("Ours, with batch norm, at widths 32 to 320", ours, norm="batch", widths=[32, 64, 128, 256, 320, 320])
    seconds("Ours, float32", lambda network: ours(network, "float32"))
    others = [seconds("Plain PyTorch, float32", plain), seconds("torch.compile, frozen and channels-last", compiled)]
    if importlib.util.find_spec("onnxruntime"):
        others.append(seconds("ONNX Runtime, float32", onnx_runtime))
    print(f"Ours against the fastest other way: {min(others) / own:.2f}×")


if __name__ == "__main__":
    main()
