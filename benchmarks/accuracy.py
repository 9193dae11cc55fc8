"""Whether locating costs any anatomy."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from levelseg import Segmenter
from levelseg.evaluation.scores import score_case
from levelseg.imaging import read_labels
from levelseg.imaging.grid import bounding_box

REGIONS = ("dice_kidney_and_tumour", "dice_tumour")


def compare_dice(run: Path, cases: Sequence[Path]) -> None:
    fast, exact = Segmenter.load(run), Segmenter.load(run, mode="sweep", precision="float32")
    losses = []
    for case in cases:
        truth = read_labels(case / "segmentation.nii.gz", fast.label_scheme).array
        masks = [way(case / "imaging.nii.gz") for way in (fast, exact)]
        ours, swept = (score_case(case.name, mask.array, truth, fast.label_scheme, False) for mask in masks)
        losses.append(max(swept[region] - ours[region] for region in REGIONS))
        scores = ", ".join(f"{region} {ours[region]:.3f} against {swept[region]:.3f}" for region in REGIONS)
        print(f"  {case.name} ({masks[0].mode}): {scores}", flush=True)
    print(f"Most Dice lost against the float32 sweep: {max(losses):.4f}")


def compare_coverage(run: Path, cases: Sequence[Path]) -> None:
    fast, sweep = Segmenter.load(run), Segmenter.load(run, mode="sweep")
    modes: Counter[str] = Counter()
    parts = lost = 0
    for case in cases:
        truth = read_labels(case / "segmentation.nii.gz", fast.label_scheme).array
        mask = fast(case / "imaging.nii.gz")
        modes[mask.mode] += 1
        found = _parts_found(mask.array, truth)
        parts += len(found)
        if not found.all() and mask.mode == "located":  # Only then can the sweep have found more.
            if missed := int((_parts_found(sweep(case / "imaging.nii.gz").array, truth) & ~found).sum()):
                print(f"  {case.name}: {missed} found by the sweep alone", flush=True)
            lost += missed
    print(f"Of {parts} kidneys and lesions in {len(cases)} scans, {lost} were found by the sweep alone; {dict(modes)}")


def _parts_found(mask: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each connected kidney and lesion of the truth, whether a tenth of it is foreground in the mask."""
    box = bounding_box(truth)
    shares = []
    for value in (1, 2):
        parts, number = ndimage.label(truth[box] == value, np.ones((3, 3, 3)))
        shares += list(ndimage.mean(mask[box] > 0, parts, range(1, number + 1)))
    return np.array(shares) > 0.1
