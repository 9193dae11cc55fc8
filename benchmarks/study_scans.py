"""Paints the synthetic scans of the loss study round KiTS19's label maps.

The painted outlines are displaced from the labels and blurred, as an edge that lay exactly on the label would favour a
loss that reads edges. OUT gets tuning.csv and reported.csv. They train on the same scans, and hold out different ones
as fold 0.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.metrics import SCHEME
from benchmarks.scans import displaced
from levelseg.csv_files import write_csv
from levelseg.files import atomic_folder
from levelseg.imaging import read_labels
from levelseg.imaging.grid import joint_box, widened
from levelseg.imaging.resampling import resample
from levelseg.phantoms import Phantom, paint_scan

SPACING_MM = (1.5, 1.5, 3)
DISPLACEMENT_MM, BLUR_MM = 1.5, 1.2
# The scans are cut to this round the kidneys, so that the time goes to training and not to sweeping.
MARGIN_MM = 36
# How many maps are trained on and held out, in the order of their numbers.
TRAINED_ON, HELD_OUT = 26, {"tuning": 16, "reported": 40}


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


def painted(label_file: Path, out: Path, fold: int) -> dict[str, object]:
    """The case's row in a list."""
    case = label_file.parent.name
    if not (out / case).exists():
        paint_case(label_file, out / case, seed=int(case[-5:]))
    return {"image": f"{case}/imaging.nii.gz", "label": f"{case}/segmentation.nii.gz", "fold": fold}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path, help="holds kits19_labels/")
    parser.add_argument("out", metavar="OUT", type=Path)
    arguments = parser.parse_args()
    maps = iter(sorted(arguments.data.glob("kits19_labels/case_*/segmentation.nii.gz")))
    trained_on = [painted(next(maps), arguments.out, fold=1) for _ in range(TRAINED_ON)]
    for name, count in HELD_OUT.items():
        held_out = [painted(next(maps), arguments.out, fold=0) for _ in range(count)]
        write_csv(arguments.out / f"{name}.csv", trained_on + held_out)


if __name__ == "__main__":
    main()
