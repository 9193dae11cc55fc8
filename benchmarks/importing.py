"""Imported models beside nnU-Net itself: their logits, their masks of the real scans, and their speed."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.timing import measure_command
from levelseg import Segmenter
from levelseg.evaluation.dice import dice
from levelseg.files import write_json
from levelseg.imaging import read_labels

PEERS = Path(__file__).with_name("peers")
ENCODERS = ("plain", "residual")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds kits19_3mm and kits19_mini")
    parser.add_argument("work", type=Path, help="trained models are kept here")
    parser.add_argument("--nnunet_python", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=(*ENCODERS, "speed"), default=(*ENCODERS, "speed"))
    arguments = parser.parse_args()
    data, work, python = arguments.data.resolve(), arguments.work.resolve(), arguments.nnunet_python
    scans = sorted(data.glob("kits19_3mm/*/imaging.nii.gz"))
    for part in arguments.parts:
        if part == "speed":
            compare_speed(scans[-1], python)
        else:
            compare_results(trained(part, data, work, python), scans, python)


def trained(encoder: str, data: Path, work: Path, python: Path) -> Path:
    """On a coarse copy of case 0, with nnU-Net's plan cut down to suit a CPU."""
    if not (model := work / encoder).exists():
        with tempfile.TemporaryDirectory() as folder:
            rows = [
                {"case": case.name, "image": str(case / "imaging.nii.gz"), "label": str(case / "segmentation.nii.gz")}
                | {"fold": fold}
                for fold, case in zip((1, 0), sorted(data.glob("kits19_mini/case_*")), strict=True)
            ]
            write_json(cases := Path(folder, "cases.json"), rows)
            os.environ.update({f"nnUNet_{part}": f"{folder}/{part}" for part in ("raw", "preprocessed", "results")})
            measure_command(python, PEERS / "nnunet_models.py", "train", cases, model, encoder)
    return model


def compare_results(model: Path, scans: list[Path], python: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure_command(sys.executable, "-m", "levelseg", "import-nnunet", model, folder / "run")
        measure_command(python, PEERS / "nnunet_models.py", "logits", model, folder / "logits.npz")
        measure_command(python, PEERS / "nnunet.py", "segment", model, folder / "theirs", *scans)
        segmenter, stored = Segmenter.load(folder / "run"), np.load(folder / "logits.npz")
        with torch.no_grad():
            logits = segmenter.network.cpu()(torch.from_numpy(stored["image"])).numpy()
        print(f"{model.name}: logits differ by at most {np.abs(logits - stored['logits']).max():.1e}")
        for index, scan in enumerate(scans):
            ours, scheme = Segmenter.load(folder / "run")(scan).array, segmenter.label_scheme
            theirs = read_labels(folder / "theirs" / f"imaging_{index}.nii.gz", scheme).array
            truth = read_labels(scan.with_name("segmentation.nii.gz"), scheme).array
            scores = [
                f"{label} {dice(ours == value, theirs == value):.4f} on {np.count_nonzero(theirs == value):,} voxels"
                for value, label in enumerate(scheme.names[1:], start=1)
            ]
            quality = f"nnU-Net's own Dice is {dice(theirs > 0, truth > 0):.2f}"
            print(f"  {scan.parent.name}: agreement for {', '.join(scores)}; {quality}", flush=True)


def compare_speed(scan: Path, python: Path) -> None:
    """Whole commands, with the published network and random weights."""
    with tempfile.TemporaryDirectory() as name:
        model, run, ours = (Path(name, part) for part in ("model", "run", "ours"))
        measure_command(python, PEERS / "nnunet.py", "model", model)
        measure_command(sys.executable, "-m", "levelseg", "import-nnunet", model, run)
        own = measure_command(sys.executable, "-m", "levelseg", "segment", run, scan, ours)
        theirs = measure_command(python, PEERS / "nnunet.py", "segment", model, Path(name, "theirs"), scan)
    print(f"{scan.parent.name}: nnU-Net {theirs}; as imported {own}: {theirs.seconds / own.seconds:.1f}×")


if __name__ == "__main__":
    main()
