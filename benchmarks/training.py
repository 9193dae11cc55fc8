"""`levelseg train` beside nnU-Net's trainer and stock MONAI, on scans painted round KiTS19 label maps.

DATA and WORK are as for benchmarks.inference. benchmarks/peers/nnunet_env.sh makes nnU-Net's environment.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import yaml

from benchmarks import parts
from benchmarks.inference import TRAINING_MAPS, Bench
from benchmarks.overheads import loss_seconds
from benchmarks.segmenting import PEERS
from benchmarks.timing import Measured, measure_command, measure_levelseg, median_seconds
from levelseg.config.bundles import training_files
from levelseg.config.workflow import build
from levelseg.evaluation.scores import mean_scores, score_case
from levelseg.files import read_json, write_json
from levelseg.imaging import read_labels
from levelseg.training.schedule import parse_duration

VALIDATION_MAPS = (41, 51, 58, 60, 62, 95)
# Steps to warm up, and steps to time.
STEPS = {"cpu": (1, 4), "cuda": (50, 250)}
BUDGETS = ("5m", "3m")
MEMORY_CASES = 5
REGIONS = ("dice_mean", "dice_kidney_and_tumour", "dice_tumour")
PARTS = ("prepare", "memory", "dice", "steps")
PREPARE = """
import sys
from levelseg.config.bundles import training_files
from levelseg.config.workflow import build
places = {"dataset_dir": sys.argv[1], "cache_dir": sys.argv[2]}
build(training_files("kidney_ct", []), places, "train#trainer").prepare_cases()
"""


class Contest:
    """Both programs get the same cases and the same split. All that they write goes to `folder`."""

    def __init__(self, bench: Bench, folder: Path, nnunet_python: Path) -> None:
        self.folder, self.case_list, self.real = folder, folder / "cases.json", bench.real[0]
        self.held_out = bench.painted(VALIDATION_MAPS, "timed")
        cases = [*bench.painted(TRAINING_MAPS, "contest"), *self.held_out]
        write_json(self.case_list, [_entry(case, fold=int(case not in self.held_out)) for case in cases])
        places = [f"nnUNet_{part}={folder / part}" for part in ("raw", "preprocessed", "results")]
        self._nnunet = ["env", *places, "nnUNet_def_n_proc=2", nnunet_python, PEERS / "nnunet_training.py"]
        self.nnunet("lay_out", self.case_list)

    def nnunet(self, *words: object) -> Measured:
        return measure_command(*self._nnunet, *words)

    def ours(self, data: Path, name: str, *options: object) -> Measured:
        run = self.folder / name / "run"  # Each has a cache of its own, unless it is given one.
        return measure_levelseg("train", "kidney_ct", data, run, *options)

    def compare_preparing(self) -> None:
        own = measure_command(sys.executable, "-c", PREPARE, self.case_list, self.folder / "cache")
        theirs = self.nnunet("prepare", "published")
        print(f"Preparing: {own} against nnU-Net's {theirs}, {theirs.seconds / own.seconds:.1f}×", flush=True)

    def measure_memory(self) -> None:
        """Copies of a real case, each a little brighter, so that no two share an entry of the cache."""
        scan, peaks = nibabel.load(self.real / "imaging.nii.gz"), []
        array = np.asarray(scan.dataobj).astype(np.int16)  # type: ignore[attr-defined]
        for cases in (MEMORY_CASES, 10 * MEMORY_CASES):
            data = self.folder / f"copies_{cases}"
            for number in range(cases):
                (case := data / f"case_{number:05}").mkdir(parents=True)
                nibabel.Nifti1Image(array + number, scan.affine).to_filename(case / "imaging.nii")  # type: ignore[attr-defined]
                (case / "segmentation.nii.gz").symlink_to(self.real / "segmentation.nii.gz")
            options = ["--recipe", "small", "--max_steps", 100, "--localiser_steps", 20, "--device", "cpu"]
            peaks.append(self.ours(data, f"memory_{cases}", *options).peak_gb)
            shutil.rmtree(data)
        print(f"Memory: {peaks[0]:.2f} GB, and {peaks[1]:.2f} GB at ten times the cases", flush=True)

    def compare_time_to_dice(self, minutes: float) -> None:
        """nnU-Net's time is all steps. Ours is the whole command, with preprocessing and scoring."""
        self.nnunet("prepare", "cut_down")
        theirs = self.nnunet("train", 60 * minutes)
        scheme, rows = build(training_files("kidney_ct", []), {}, "label_scheme"), []
        for case in self.held_out:
            truth = read_labels(case / "segmentation.nii.gz", scheme)
            mask = read_labels(Path(theirs.value("masks"), f"{case.name}.nii.gz"), scheme, on=truth.source)
            rows.append(score_case(case.name, mask.array, truth, scheme, False))
        goal = mean_scores(rows)
        print(f"nnU-Net after {minutes:g} minutes and {theirs.value('steps')} steps: {_scores(goal)}", flush=True)
        for budget in BUDGETS:
            own = self.ours(self.case_list, budget, "--recipe", "small", "--time_budget", budget, "--device", "cpu")
            scores = read_json(self.folder / budget / "run" / "validation" / "summary.json")["mean"]
            verdict = "reaches it" if scores["dice_mean"] >= goal["dice_mean"] else "does not reach it"
            late = ", which is over its budget," * (own.seconds > parse_duration(budget))
            print(f"`small` after {own.seconds:.0f} s{late} {verdict}: {_scores(scores)}", flush=True)

    def compare_steps(self, device: str) -> None:
        warm_up, steps = STEPS[device]
        timer = {"_target_": "benchmarks.step_timer.StepTimer", "warm_up": warm_up, "steps": steps}
        settings = {"train#handlers": [timer], "localiser_steps": 0, "steps_per_epoch": 1000}
        (recipe := self.folder / "timed.yaml").write_text(yaml.safe_dump(settings))
        options = ["--recipe", "reference", "--recipe", recipe, "--mixed_precision", "true", "--device", device]
        options += ["--cache_dir", self.folder / "cache"]
        if not list(self.folder.glob("preprocessed/*/published")):
            self.nnunet("prepare", "published")
        stock = [sys.executable, "-m", "benchmarks.peers.stock_training", self.case_list]
        results = {
            "nnU-Net": self.nnunet("steps", device, warm_up, steps),
            "Stock MONAI": measure_command(*stock, device, warm_up, steps),
            "Ours": self.ours(self.case_list, "steps", *options),
        }
        rates = {name: steps / float(result.value("seconds")) for name, result in results.items()}
        for name, rate in rates.items():
            print(f"{name}: {rate:.3g} patches a second, {results[name].peak_gb:.1f} GB")
        own = rates.pop("Ours")
        if device == "cuda":
            print(f"The GPU was busy: {results['Ours'].value('busy')}")
        else:
            fast, literal = (median_seconds(each, 9) for each in parts.losses({}))
            print(f"LSF + GAC: {fast:.3f} s, {literal / fast:.1f}× the literal formulas")
            added = loss_seconds("reference", "lsf_gac") - loss_seconds("reference", "baseline")
            print(f"They add {added:.3f} s to the baseline loss, {added * own:.1%} of a step")
        print(f"Patches a second: {own / max(rates.values()):.1f}× the faster peer")


def _entry(case: Path, fold: int) -> dict[str, object]:
    files = {"image": str(case / "imaging.nii.gz"), "label": str(case / "segmentation.nii.gz")}
    return {"case": case.name, "fold": fold, **files}


def _scores(means: dict[str, float]) -> str:
    return ", ".join(f"{region} {means[region]:.3f}" for region in REGIONS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("work", metavar="WORK", type=Path)
    parser.add_argument("--nnunet_python", type=Path, required=True, help="the Python of nnU-Net's environment")
    parser.add_argument("--nnunet_minutes", type=float, default=20, help="how long it trains, for the dice part")
    parser.add_argument("--device", choices=STEPS, default="cpu", help="for the steps part")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.work.resolve()) as folder:
        contest = Contest(Bench(arguments.data, arguments.work), Path(folder), arguments.nnunet_python)
        if "prepare" in arguments.parts:
            contest.compare_preparing()
        if "memory" in arguments.parts:
            contest.measure_memory()
        if "dice" in arguments.parts:
            contest.compare_time_to_dice(arguments.nnunet_minutes)
        if "steps" in arguments.parts:
            contest.compare_steps(arguments.device)


if __name__ == "__main__":
    main()
