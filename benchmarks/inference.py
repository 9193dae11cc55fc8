"""`levelseg segment` beside nnU-Net and stock MONAI, at the published network size, spacing and patch.

DATA holds kits19_3mm/ (KiTS19 cases 0 and 1, every sixth slice) and kits19_labels/ (KiTS19 label maps). Painted scans
and trained weights are kept in WORK for later calls. benchmarks/peers/nnunet_env.sh makes nnU-Net's environment.
"""

import argparse
import re
import shutil
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.accuracy import compare_coverage, compare_dice
from benchmarks.scans import paint
from benchmarks.stages import time_stages
from benchmarks.timing import Measured, measure_command
from benchmarks.widening import widen
from levelseg.commands.train import train
from levelseg.files import read_csv
from levelseg.runs import Run

HERE = Path(__file__).parent
TRAINING_MAPS = (3, 7, 11, 18, 20, 24, 26, 29, 31, 35, 39, 43)
# Of 52 to 987 slices. The two real cases come before them.
TIMED_MAPS = (41, 51, 62, 58, 60, 95, 71, 156)
COVERAGE_SCANS = 40
DISPLACEMENT_MM = 120
PARTS = ("stages", "dice", "coverage", "speed")


class Bench:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data.resolve(), work.resolve()
        self.narrow, self.wide = self.work / "narrow", self.work / "wide"
        self.real = sorted(self.data.glob("kits19_3mm/case_*"))

    def painted(self, numbers: Sequence[int], part: str, displace_every: int = 0) -> list[Path]:
        cases = []
        for index, number in enumerate(numbers, start=1):
            name = f"case_{number:05}"
            displacement_mm = DISPLACEMENT_MM if displace_every and index % displace_every == 0 else 0
            label = self.data / "kits19_labels" / name / "segmentation.nii.gz"
            cases.append(paint(label, self.work / part / name, number, displacement_mm))
        return cases

    def timed_cases(self) -> list[Path]:
        return [*self.real, *self.painted(TIMED_MAPS, "timed")]

    def coverage_cases(self) -> list[Path]:
        numbers = sorted(int(folder.name[-5:]) for folder in self.data.glob("kits19_labels/case_*"))
        unseen = [number for number in numbers if number not in (*TRAINING_MAPS, *TIMED_MAPS)]
        return self.painted(unseen[-COVERAGE_SCANS:], "coverage", displace_every=4)

    def train(self) -> None:
        """On painted scans and on real case 0, so that both kinds get real masks."""
        if not Run(self.narrow).is_finished():
            self.painted(TRAINING_MAPS, "training")
            for copy in (self.work / "training" / f"real_{number}" for number in range(4)):
                shutil.copytree(self.real[0], copy, dirs_exist_ok=True, copy_function=shutil.copyfile)
            train("kidney_ct", self.work / "training", self.narrow, [str(HERE / "narrow.yaml")], {"fold": "all"})
        if not self.wide.exists():
            widen(self.narrow, self.wide)

    def ours(self, cases: Sequence[Path], *options: str) -> tuple[Measured, list[dict[str, str]]]:
        with tempfile.TemporaryDirectory() as folder:
            for number, case in enumerate(cases):
                Path(folder, f"{number:03}.nii.gz").symlink_to(case / "imaging.nii.gz")
            command = [sys.executable, "-m", "levelseg", "segment", self.wide, folder, Path(folder, "out"), *options]
            return measure_command(*command, "--device", "cpu"), read_csv(Path(folder, "out", "results.csv"))

    def peer(self, command: Sequence[object], case: Path) -> tuple[Measured, float]:
        """The whole command, and the scan's own part of it, which is what it would take in a folder."""
        with tempfile.TemporaryDirectory() as folder:
            measured = measure_command(*command, folder, case / "imaging.nii.gz")
        return measured, float(re.findall(r"^seconds (\S+)", measured.output, re.MULTILINE)[-1])

    def speed(self, nnunet_python: Path, peer_scans: int) -> None:
        cases, nnunet, model = self.timed_cases(), [nnunet_python, HERE / "peers" / "nnunet.py"], self.work / "nnunet"
        if peer_scans and not model.exists():
            measure_command(*nnunet, "model", model)
        folder, rows = self.ours(cases)
        alone = [self.ours([case])[0] for case in cases]
        for case, own, row in zip(cases, alone, rows, strict=True):
            times = f"{own.seconds:.1f} s and {own.peak_gb:.2f} GB alone, {float(row['seconds']):.1f} s in the folder"
            print(f"  {case.name} ({row['mode']}): {times}", flush=True)
        print(f"The folder of ten: {folder.seconds:.1f} s and {folder.peak_gb:.2f} GB")
        ratios = []
        for case, own, row in list(zip(cases, alone, rows, strict=True))[:peer_scans]:
            theirs, their_scan_seconds = self.peer([*nnunet, "segment", model], case)
            stock, _ = self.peer([sys.executable, HERE / "peers" / "stock_monai.py"], case)
            swept, _ = self.ours([case], "--mode", "sweep")
            named = {"nnU-Net": theirs, "stock MONAI": stock, "our sweep": swept}
            times = ", ".join(f"{name} {each.seconds:.1f} s and {each.peak_gb:.2f} GB" for name, each in named.items())
            print(f"  {case.name}: {times}", flush=True)
            ratios.append(
                [
                    theirs.seconds / swept.seconds,
                    their_scan_seconds / float(row["seconds"]),
                    theirs.seconds / own.seconds,
                ]
            )
        for name, values in zip(
            ("Full sweep", "Each scan in a folder", "One scan, whole command"), zip(*ratios, strict=True), strict=False
        ):
            print(f"{name}, median of {len(values)}: {statistics.median(values):.1f}× nnU-Net")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("work", metavar="WORK", type=Path)
    parser.add_argument(
        "--nnunet_python", type=Path, help="the Python of nnU-Net's environment; without it, no peer runs"
    )
    parser.add_argument("--peer_scans", type=int, default=10, help="the peers take minutes a scan; 1 is the quick mode")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    bench = Bench(arguments.data, arguments.work)
    bench.train()
    if "stages" in arguments.parts:
        for case in (bench.real[0], bench.timed_cases()[-1]):
            time_stages(bench.wide, case / "imaging.nii.gz")
    # The narrow network gives the wide one's masks, sooner.
    if "dice" in arguments.parts:
        compare_dice(bench.narrow, bench.timed_cases())
    if "coverage" in arguments.parts:
        compare_coverage(bench.narrow, bench.coverage_cases())
    if "speed" in arguments.parts:
        bench.speed(arguments.nnunet_python, arguments.peer_scans if arguments.nnunet_python else 0)


if __name__ == "__main__":
    main()
