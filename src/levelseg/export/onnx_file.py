"""A run's network as an ONNX file, which is checked against PyTorch before it is written."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from levelseg.errors import LevelsegError, UsageError, needing_extra, one_line
from levelseg.files import write_bytes

# As a share of the largest logit. Float32 sums in another order stay far below it.
TOLERANCE = 1e-3
MOST_BYTES = 2 * 10**9


def write_onnx(network: nn.Module, size: Sequence[int], frames: bool, path: Path, card: str) -> float:
    """It takes any number of inputs of this size. Gives the largest difference from PyTorch's logits."""
    with needing_extra("onnx", "ONNX"):
        import onnxruntime
        import onnxscript  # noqa: F401
    if sum(weight.nbytes for weight in network.cpu().eval().parameters()) > MOST_BYTES:
        raise UsageError("the weights are over the 2 GB that an ONNX file holds; import one fold, with --fold")
    model = _traced(network, torch.zeros(2, 3 if frames else 1, *size))
    model.doc_string = card
    content, example = model.SerializeToString(), _example(size, frames)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    with torch.no_grad():
        expected = network(example)
    difference = float((torch.from_numpy(session.run(None, {"image": example.numpy()})[0]) - expected).abs().max())
    if not difference <= TOLERANCE * max(1, float(expected.abs().max())):
        raise LevelsegError(f"{path}: is not written, as its logits would differ from PyTorch's by {difference:.2g}")
    write_bytes(path, content)
    return difference


def _traced(network: nn.Module, images: Tensor) -> Any:
    names: dict[str, Any] = {"input_names": ["image"], "output_names": ["logits"]}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # It tells of optional packages that are absent.
    try:
        with warnings.catch_warnings(action="ignore"):
            shapes = ({0: "batch"},)
            program: Any = torch.onnx.export(
                network, (images,), dynamo=True, dynamic_shapes=shapes, verbose=False, **names
            )
    except torch.onnx.OnnxExporterError as error:
        raise LevelsegError(f"this network cannot be exported as ONNX: {one_line(error.__cause__ or error)}") from error
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    ClearMetadataAndDocStringPass()(program.model)  # Each node has the paths of the source that made it.
    return program.model_proto


def _example(size: Sequence[int], frames: bool) -> Tensor:
    noise = torch.rand(1, 3 if frames else 1, *size, generator=torch.Generator().manual_seed(0))
    return noise * 255 if frames else noise * 4 - 2
