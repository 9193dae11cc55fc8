"""Write a run as an ONNX file or a zipped bundle, with a model card and with no trace of its cases."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from levelseg.config.workflow import open_config
from levelseg.errors import UsageError
from levelseg.files import write_text
from levelseg.runs import Run
from levelseg.terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a finished run")
    parser.add_argument("file", metavar="FILE", type=Path, help="a new file that ends in .onnx or .zip")
    parser.add_argument("--data", metavar="TEXT", help="for the model card: what the training data was")
    parser.add_argument("--licence", metavar="TEXT", help="for the model card: the terms of the weights")


def run(arguments: Namespace) -> None:
    file, suffix = arguments.file, arguments.file.suffix.lower()
    if suffix not in (".onnx", ".zip"):
        raise UsageError(f"{file}: must end in .onnx or .zip")
    card_file = file.with_name(f"{file.name}.md")
    if taken := next((each for each in (file, card_file) if each.exists()), None):
        raise UsageError(f"{taken}: already exists; name a new file")
    source = Run.open(arguments.run)
    source.require_finished()
    from levelseg.export.card import model_card

    card = model_card(source, arguments.data, arguments.licence)
    (_as_onnx if suffix == ".onnx" else _as_archive)(source, file, card)
    write_text(card_file, card)
    say(f"Wrote {file}, and its model card {card_file}")


def _as_onnx(source: Run, file: Path, card: str) -> None:
    from levelseg.export.onnx_file import write_onnx
    from levelseg.networks import load_weights

    build = open_config([source.inference_config], {})
    load_weights(network := build("network_def"), source.weights)
    size = [build("size")] * 2 if (frames := build("label_scheme").frames) else build("window_size")
    say(f"ONNX Runtime's logits differ from PyTorch's by at most {write_onnx(network, size, frames, file, card):.1g}")


def _as_archive(source: Run, file: Path, card: str) -> None:
    from levelseg.export.archive import write_archive

    write_archive(source, file, card)
