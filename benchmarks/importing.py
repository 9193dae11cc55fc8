"""Imported models beside nnU-Net itself, at the size that it plans: their logits, their masks and their speed.

DATA holds kits19_3mm. Models and runs are kept in WORK for later calls.
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from benchmarks.timing import measure_command, measure_levelseg
from levelseg import Segmenter
from levelseg.csv_files import read_csv
from levelseg.devices import choose_precision
from levelseg.evaluation.dice import dice
from levelseg.files import write_json
from levelseg.imaging import read_labels
from levelseg.training.run_folder import RunFolder

PEERS = Path(__file__).with_name("peers")
ENCODERS, PARTS = ("plain", "residual"), ("logits", "narrow", "planned")


class Import:
    """One encoder's two models: the narrow one that nnU-Net trained, and the same at the planned widths."""

    def __init__(self, encoder: str, scans: Sequence[Path], work: Path, python: Path) -> None:
        self.encoder, self.scans, self.folder, self.python = encoder, scans, work / encoder, python
        if not self.folder.exists():
            self._train()
        for size in ("narrow", "planned"):
            if not self.run(size).exists():
                measure_levelseg("import-nnunet", self.folder / size, self.run(size), "--like", scans[0])

    def run(self, size: str) -> Path:
        return self.folder / f"{size}_run"

    def _train(self) -> None:
        """On both scans, as one patient teaches too little for the other."""
        rows = [
            {"case": scan.parent.name, "image": str(scan), "label": str(truth_of(scan)), "fold": 1}
            for scan in self.scans
        ]
        with tempfile.TemporaryDirectory() as folder:
            write_json(cases := Path(folder, "cases.json"), rows)
            os.environ.update({f"nnUNet_{part}": f"{folder}/{part}" for part in ("raw", "preprocessed", "results")})
            measure_command(self.python, PEERS / "nnunet_models.py", "train", cases, self.folder, self.encoder)

    def localise(self) -> None:
        """The two models give the same masks, so the narrow one's localiser serves both. It sees only case 0."""
        narrow, planned = RunFolder(self.run("narrow")), RunFolder(self.run("planned"))
        if not narrow.record()["localiser"]:
            print(f"{self.encoder}: localise took {measure_levelseg('localise', narrow.root, self.scans[0])}")
        shutil.copyfile(narrow.localiser, planned.localiser)
        planned.update_record(localiser=narrow.record()["localiser"])

    def compare_logits(self) -> None:
        with tempfile.NamedTemporaryFile(suffix=".npz") as file, torch.no_grad():
            measure_command(self.python, PEERS / "nnunet_models.py", "logits", self.folder / "planned", file.name)
            stored = np.load(file.name)
            segmenter = Segmenter.load(self.run("planned"), device="cpu", precision="float32", mode="sweep")
            logits = segmenter.inferer(torch.from_numpy(stored["image"]), segmenter.network)
            print(f"{self.encoder}: logits differ by at most {np.abs(logits.numpy() - stored['logits']).max():.1e}")

    def compare_masks(self, size: str, scan: Path) -> list[float]:
        """Whole commands. Gives how many times faster the sweep and locating are."""
        scheme, ratios = Segmenter.load(self.run(size)).label_scheme, []
        with tempfile.TemporaryDirectory() as out:
            peer = measure_command(self.python, PEERS / "nnunet.py", "segment", self.folder / size, out, scan)
            theirs, truth = (
                read_labels(file, scheme).array for file in (Path(out, "imaging_0.nii.gz"), truth_of(scan))
            )
            fit = f"to its training label, {agreement(theirs, truth)}"
            print(f"{self.encoder}, {size}, {scan.parent.name}: nnU-Net {peer}; {fit}")
            for mode in ("sweep", "auto"):
                own = measure_levelseg(
                    "segment", self.run(size), scan, Path(out, mode), "--mode", mode, "--device", "cpu"
                )
                (row,) = read_csv(Path(out, mode, "results.csv"))
                ours = read_labels(Path(out, mode, row["output"]), scheme).array
                if mode == "auto" and row["mode"] != "located":
                    raise SystemExit(f"{scan} was not located: {row['mode']}")
                ratios.append(peer.seconds / own.seconds)
                print(f"  {row['mode']}: {own}, {ratios[-1]:.1f}×; to nnU-Net, {agreement(ours, theirs)}", flush=True)
        return ratios


def truth_of(scan: Path) -> Path:
    return scan.with_name("segmentation.nii.gz")


def agreement(mask: np.ndarray, other: np.ndarray) -> str:
    parts = {"kidney": lambda labels: labels == 1, "tumour": lambda labels: labels == 2}
    return ", ".join(
        f"{name} {dice(part(mask), part(other)):.4f} of {np.count_nonzero(part(other)):,} voxels"
        for name, part in parts.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("work", metavar="WORK", type=Path)
    parser.add_argument("--nnunet_python", type=Path, required=True)
    parser.add_argument("--encoders", nargs="+", choices=ENCODERS, default=ENCODERS)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="case 0 is narrow, and case 1 planned")
    arguments = parser.parse_args()
    scans, ratios = sorted(arguments.data.resolve().glob("kits19_3mm/*/imaging.nii.gz")), []
    print(f"nnU-Net runs in float32, and levelseg in {choose_precision('auto', torch.device('cpu'))}")
    for encoder in arguments.encoders:
        imported = Import(encoder, scans, arguments.work.resolve(), arguments.nnunet_python)
        imported.localise()
        if "logits" in arguments.parts:
            imported.compare_logits()
        if "narrow" in arguments.parts:
            imported.compare_masks("narrow", scans[0])
        if "planned" in arguments.parts:
            ratios.append(imported.compare_masks("planned", scans[1]))
    if ratios:
        print("At the planned size, at least {:.1f}× nnU-Net as imported, {:.1f}× located".format(*np.min(ratios, 0)))


if __name__ == "__main__":
    main()
