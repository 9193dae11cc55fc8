"""The published comparison of capsule models, on a list of frames with groups and folds. It goes on after a stop."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from levelseg import Segmenter
from levelseg.commands.train import builder
from levelseg.csv_files import write_csv
from levelseg.data.lists import find_cases
from levelseg.evaluation.arms import ScoredRun
from levelseg.evaluation.frames import detection_scores, score_frame
from levelseg.evaluation.scores import Row
from levelseg.imaging import read_labels, read_scan
from levelseg.networks.albunet import PUBLISHED_DECODER
from levelseg.training.series import finish

BUNDLE, FOLDS = "capsule_endoscopy", 4
RECIPE = {"size": 64, "max_steps": 200, "val_interval": 2, "fold_rule#folds": FOLDS}
BOUNDARY_LOSSES = ("lsf_gac", "distance", "edge")
ARMS: dict[str, dict[str, Any]] = {
    "joint": {},
    "albunet": {"model": "albunet", "squeeze": []},
    "se": {"model": "albunet"},
    "se_clahe": {"model": "albunet", "clahe": True},
    "cascade": {"model": "cascade"},
    **{f"joint_{loss}": {"loss": loss} for loss in BOUNDARY_LOSSES},
    "joint_wide": {"decoder_widths": [list(pair) for pair in PUBLISHED_DECODER], "upsample_first": True},
    "joint_random_split": {},
}
RESAMPLES = 2000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path, help="a case list with a group and a fold, 0 to 3, for each frame")
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=ARMS, help="train these, and report nothing")
    arguments = parser.parse_args()
    for arm in arguments.only or ARMS:
        train(arm, arguments.frames, arguments.work)
    if not arguments.only:
        report(arguments.frames, arguments.work)


def train(arm: str, frames: Path, work: Path) -> None:
    frames = shuffled(frames, work / "random_split.csv") if arm.endswith("random_split") else frames
    build = builder(BUNDLE, frames, ["small"], RECIPE | ARMS[arm] | {"cache_dir": work / "cache"})
    for fold in range(FOLDS):
        folder = work / arm / f"fold_{fold}"
        finish(build(fold=fold, output_dir=folder), folder)


def shuffled(frames: Path, target: Path) -> Path:
    """Each frame's fold follows from its pixels, so that only exact copies are sure to share one."""
    cases = find_cases(frames, frames=True).cases
    folds = (int(read_scan(case.image, frames=True).fingerprint[:8], 16) % FOLDS for case in cases)
    rows = (
        {"case": case.name, "image": case.image.resolve(), "label": case.label.resolve(), "fold": fold}
        for case, fold in zip(cases, folds, strict=True)
    )
    write_csv(target, list(rows))
    return target


def report(frames: Path, work: Path) -> None:
    runs = {arm: [ScoredRun.open(work / arm / f"fold_{fold}") for fold in range(FOLDS)] for arm in ARMS}
    rows = {arm: {case: row for run in own for case, row in run.scores.items()} for arm, own in runs.items()}
    rows["joint_gated"] = {case: row for run in runs["joint"] for case, row in gated(run).items()}
    groups: dict[str, list[str]] = {}
    for case in find_cases(frames, frames=True).cases:
        groups.setdefault(case.group or case.name, []).append(case.name)
    draws = np.random.default_rng(0).choice(list(groups), (RESAMPLES, len(groups)))
    samples = [sorted(rows["joint"]), *([case for group in draw for case in groups[group]] for draw in draws)]
    found = {arm: [resampled(score, own, samples) for score in (accuracy, lesion_dice)] for arm, own in rows.items()}
    print("Arm | accuracy | less joint's | lesion-frame Dice | less joint's | AUC | false alarms in 1,000 | inner Dice")
    for arm, own in rows.items():
        pairs = zip(found[arm], found["joint"], strict=True)
        cells = [interval(each) for values, joint in pairs for each in (values, values - joint)]
        detection, inner = detection_scores(list(own.values()), "lesion"), inner_dice(runs.get(arm, runs["joint"]))
        print(arm, *cells, f"{detection['auc']:.2f} | {detection['false_alarms_in_1000']:.0f} | {inner:.3f}", sep=" | ")
    best = max(BOUNDARY_LOSSES, key=lambda loss: inner_dice(runs[f"joint_{loss}"]))
    print(f"The best boundary loss on the inner splits is {best}")


def gated(run: ScoredRun) -> dict[str, Row]:
    segmenter, rows = Segmenter.load(run.root, gated=True), {}
    for name, case in run.cases.items():
        mask = segmenter(case["image"])
        truth = read_labels(Path(case["label"]), segmenter.label_scheme, on=mask.source)
        rows[name] = score_frame(mask.array, truth.array, "lesion", mask.frame_probability)
    return rows


def accuracy(row: Row) -> float:
    return float(row["correct_lesion"])


def lesion_dice(row: Row) -> float:
    return float(row["dice_lesion"]) if row["true_px_lesion"] else np.nan


def resampled(score: Callable[[Row], float], rows: dict[str, Row], samples: Sequence[Sequence[str]]) -> np.ndarray:
    """The mean over each sample's frames. It is NaN for a sample that has none to score."""
    scores = {case: score(row) for case, row in rows.items()}
    known = ([scores[case] for case in cases if not np.isnan(scores[case])] for cases in samples)
    return np.array([np.mean(each) if each else np.nan for each in known])


def interval(values: np.ndarray) -> str:
    low, high = np.nanquantile(values[1:], [0.025, 0.975])
    return f"{values[0]:.2f} ({low:.2f} to {high:.2f})"


def inner_dice(runs: Sequence[ScoredRun]) -> float:
    return float(np.mean([run.history()[int(run.record()["kept_epoch"]) - 1]["val_dice_lesion"] for run in runs]))


if __name__ == "__main__":
    main()
