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
# A ball of 7 mm. KiTS19's maps hold many stray voxels, and their smallest tumours are about 1 ml.
SPECK_ML = 0.2


def compare_dice(run: Path, cases: Sequence[Path]) -> None:
    """The control is the same float32 sweep with its windows elsewhere, which shows what chance alone loses."""
    exact = {"mode": "sweep", "precision": "float32"}
    ways = {"sweep": exact, "located": {}, "control": exact | {"sweep#alignment": None}}
    segmenters = {name: Segmenter.load(run, **settings) for name, settings in ways.items()}
    scheme, scores = segmenters["sweep"].label_scheme, []
    for case in cases:
        truth = read_labels(case / "segmentation.nii.gz", scheme).array
        rows = [score_case("", way(case / "imaging.nii.gz").array, truth, scheme, False) for way in segmenters.values()]
        scores.append([[row[region] for region in REGIONS] for row in rows])
        pairs = (f"{name} {whole:.3f}, {tumour:.3f}" for name, (whole, tumour) in zip(ways, scores[-1], strict=True))
        print(f"  {case.name}: {'; '.join(pairs)}", flush=True)
    swept, *others = np.swapaxes(scores, 0, 1)
    for name, own in zip(list(ways)[1:], others, strict=True):
        for region, lost in zip(REGIONS, (swept - own).T, strict=True):
            over = f"{np.count_nonzero(lost > 0.005)} cases over 0.005"
            print(f"{region} lost by {name}: mean {lost.mean():.4f}, most {lost.max():.4f}, {over}")


def compare_coverage(run: Path, cases: Sequence[Path]) -> None:
    fast, sweep = Segmenter.load(run), Segmenter.load(run, mode="sweep")
    modes: Counter[str] = Counter()
    every_ml, lost_ml = [], []
    for case in cases:
        truth = read_labels(case / "segmentation.nii.gz", fast.label_scheme)
        mask = fast(case / "imaging.nii.gz")
        modes[mask.mode] += 1
        voxels, found = _parts_found(mask.array, truth.array)
        every_ml += list(voxels * truth.grid.voxel_ml)
        if not found.all() and mask.mode == "located":  # Only then can the sweep have found more.
            missed = _parts_found(sweep(case / "imaging.nii.gz").array, truth.array)[1] & ~found
            if volumes_ml := list(voxels[missed] * truth.grid.voxel_ml):
                print(f"  {case.name}: found by the sweep alone, in ml: {np.round(volumes_ml, 4)}", flush=True)
            lost_ml += volumes_ml
    every, lost = (np.count_nonzero(np.array(each) >= SPECK_ML) for each in (every_ml, lost_ml))
    print(f"Of {len(every_ml) - every} specks of label under {SPECK_ML} ml, {len(lost_ml) - lost} by the sweep alone")
    print(f"Of {every} kidneys and lesions in {len(cases)} scans, {lost} were found by the sweep alone; {dict(modes)}")


def _parts_found(mask: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The voxels of each connected kidney and lesion of the truth, and whether a tenth are foreground in the mask."""
    box = bounding_box(truth)
    sizes, hits = [], []
    for value in (1, 2):
        parts, number = ndimage.label(truth[box] == value, np.ones((3, 3, 3)))
        sizes += list(np.bincount(parts[parts > 0])[1:])
        hits += list(np.bincount(parts[mask[box] > 0], minlength=number + 1)[1:])
    return np.array(sizes), np.array(hits) > 0.1 * np.array(sizes)
