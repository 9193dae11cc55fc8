"""`levelseg segment` beside nnU-Net and stock MONAI, at the published network size, spacing and patch.

DATA holds kits19_3mm/ (KiTS19 cases 0 and 1, every sixth slice) and kits19_labels/ (KiTS19 label maps). Painted scans
and trained weights are kept in WORK for later calls. benchmarks/peers/nnunet_env.sh makes nnU-Net's environment.
"""

import argparse
import itertools
import shutil
from collections.abc import Sequence
from pathlib import Path

from benchmarks.accuracy import compare_coverage, compare_dice
from benchmarks.scans import paint
from benchmarks.segmenting import compare_speed, measure_memory
from benchmarks.stages import time_stages
from benchmarks.widening import widen
from levelseg.commands.train import train
from levelseg.runs import Run

HERE = Path(__file__).parent
TRAINING_MAPS = (3, 7, 11, 18, 20, 24, 26, 29, 31, 35, 39, 43)
PAINTINGS_A_MAP = 3
# Of 52 to 987 slices. The two real cases come before them.
TIMED_MAPS = (41, 51, 62, 58, 60, 95, 71, 156)
COVERAGE_SCANS = 40
COVERAGE_ANATOMIES = ("", "displaced", "", "extra", "", "displaced", "horseshoe", "extra")
PARTS = ("stages", "dice", "coverage", "memory", "speed")


class Bench:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data.resolve(), work.resolve()
        self.narrow, self.wide = self.work / "narrow", self.work / "wide"
        self.real = sorted(self.data.glob("kits19_3mm/case_*"))
        if not self.real:
            raise SystemExit(f"{data}: holds no kits19_3mm/case_*; see docs/measurements.md")

    def label_map(self, number: int) -> Path:
        return self.data / "kits19_labels" / f"case_{number:05}" / "segmentation.nii.gz"

    def painted(self, numbers: Sequence[int], part: str, anatomies: Sequence[str] = ("",)) -> list[Path]:
        return [
            paint(self.label_map(number), self.work / part / f"case_{number:05}_{anatomy}".rstrip("_"), number, anatomy)
            for number, anatomy in zip(numbers, itertools.cycle(anatomies))
        ]

    def timed_cases(self) -> list[Path]:
        return [*self.real, *self.painted(TIMED_MAPS, "timed")]

    def coverage_cases(self) -> list[Path]:
        numbers = sorted(int(folder.name[-5:]) for folder in self.data.glob("kits19_labels/case_*"))
        unseen = [number for number in numbers if number not in (*TRAINING_MAPS, *TIMED_MAPS)]
        return self.painted(unseen[-COVERAGE_SCANS:], "coverage", COVERAGE_ANATOMIES)

    def train(self) -> None:
        """On painted scans and on real case 0, so that both kinds get real masks."""
        if not Run(self.narrow).is_finished():
            for number, repeat in itertools.product(TRAINING_MAPS, range(PAINTINGS_A_MAP)):
                paint(
                    self.label_map(number),
                    self.work / "training" / f"case_{number:05}_{repeat}",
                    number + 1000 * repeat,
                )
            for copy in (self.work / "training" / f"real_{number}" for number in range(8)):
                shutil.copytree(self.real[0], copy, dirs_exist_ok=True, copy_function=shutil.copyfile)
            train("kidney_ct", self.work / "training", self.narrow, [str(HERE / "narrow.yaml")], {"fold": "all"})
        shutil.rmtree(self.wide, ignore_errors=True)
        widen(self.narrow, self.wide)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("work", metavar="WORK", type=Path)
    parser.add_argument(
        "--nnunet_python", type=Path, help="the Python of nnU-Net's environment; without it, no peer runs"
    )
    parser.add_argument("--peer_scans", type=int, default=10, help="the peers take minutes a scan; 1 is the quick mode")
    parser.add_argument("--swept_scans", type=int, default=10, help="of those, how many our sweep and stock MONAI get")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="for the speed part")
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
    scans = [case / "imaging.nii.gz" for case in bench.timed_cases()]
    if "memory" in arguments.parts:
        measure_memory(bench.wide, scans)
    if "speed" in arguments.parts:
        peers = arguments.nnunet_python, arguments.peer_scans, arguments.swept_scans
        compare_speed(bench.wide, scans, *peers, arguments.device)


if __name__ == "__main__":
    main()
