"""Paints the synthetic scans of the loss study round KiTS19's label maps.

The painted outlines are displaced from the labels and blurred, as an edge that lay exactly on the label would favour a
loss that reads edges. OUT gets tuning.csv and reported.csv, which share no map. Fold 0 of each is held out.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.metrics import SCHEME
from benchmarks.scans import displaced
from levelseg.files import atomic_folder, write_csv
from levelseg.imaging import read_labels
from levelseg.imaging.grid import joint_box, widened
from levelseg.imaging.resampling import resample
from levelseg.phantoms import Phantom, paint_scan

SPACING_MM = (1.5, 1.5, 3)
DISPLACEMENT_MM, BLUR_MM = 1.5, 1.2
# The scans are cut to this round the kidneys, so that the time goes to training and not to sweeping.
MARGIN_MM = 36
# How many maps are trained on and held out, in the order of their numbers.
SETS = {"tuning": (30, 20), "reported": (40, 50)}


def paint_case(label_file: Path, folder: Path, seed: int) -> None:
    truth = read_labels(label_file, SCHEME)
    grid = truth.grid.upright(SPACING_MM)
    label = resample(truth.array, truth.grid, grid, "nearest").astype(np.uint8)
    image = paint_scan(displaced(label, grid.spacing_mm, DISPLACEMENT_MM, seed), grid.affine, seed)
    image = ndimage.gaussian_filter(image, BLUR_MM / grid.spacing_mm, output=np.float32)
    image += np.random.default_rng(seed).normal(0, 12, image.shape)  # The blur took the painter's noise away.
    box = widened(joint_box(label), np.ceil(MARGIN_MM / grid.spacing_mm).astype(int), label.shape)
    with atomic_folder(folder) as unfinished:
        Phantom(image[box].round().astype(np.int16), label[box], grid.cropped(box).affine).save(unfinished)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path, help="holds kits19_labels/")
    parser.add_argument("out", metavar="OUT", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    arguments = parser.parse_args()
    maps = iter(sorted(arguments.data.glob("kits19_labels/case_*/segmentation.nii.gz")))
    for name, (trained_on, held_out) in SETS.items():
        cases = [(next(maps), fold) for fold in [1] * trained_on + [0] * held_out]
        if name in arguments.sets:
            rows = []
            for file, fold in cases:
                if not (arguments.out / (case := file.parent.name)).exists():
                    paint_case(file, arguments.out / case, int(case[-5:]))
                rows.append({"image": f"{case}/imaging.nii.gz", "label": f"{case}/segmentation.nii.gz", "fold": fold})
            write_csv(arguments.out / f"{name}.csv", rows)


if __name__ == "__main__":
    main()
