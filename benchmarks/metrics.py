"""Our scores beside the `surface-distance` package's, on real label maps.

DATA holds kits19_3mm/, kits23_labels_3mm/ and kits19_labels/. Each full-size map is scored against a copy of itself
with a rough outline and a stray lesion.
"""

import argparse
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.peers import surface_package
from benchmarks.scans import displaced
from benchmarks.timing import median_seconds
from levelseg.config.bundles import read_label_scheme, training_files
from levelseg.evaluation.metrics import score_masks
from levelseg.evaluation.pairing import pair_masks
from levelseg.imaging import Volume, read_labels
from levelseg.imaging.grid import joint_box

FULL_SIZE_MAPS = (41, 62, 60, 95, 71, 156)
SCHEME = read_label_scheme(training_files("kidney_ct"))


def roughened(truth: Volume, seed: int) -> np.ndarray:
    copy = displaced(truth.array, truth.grid.spacing_mm, 1.5, seed)
    copy[tuple(slice(side.start, side.start + 6) for side in joint_box(copy))] = 2
    return copy


def pairs(data: Path) -> Iterator[tuple[str, np.ndarray, Volume]]:
    for name, (other, label) in pair_masks(data / "kits23_labels_3mm", data / "kits19_3mm").items():
        truth = read_labels(label, SCHEME)
        yield f"{name}, KiTS23 against KiTS19", read_labels(other, SCHEME, on=truth.source).array, truth
    for number in FULL_SIZE_MAPS:
        truth = read_labels(data / "kits19_labels" / f"case_{number:05}" / "segmentation.nii.gz", SCHEME)
        yield f"Map {number}, {len(truth.array)} slices", roughened(truth, number), truth


def compare(name: str, prediction: np.ndarray, truth: Volume) -> tuple[float, float]:
    """Ours starts from the label maps, and gives every score. The package is handed its masks ready made."""
    own = median_seconds(lambda: score_masks(prediction, truth.array, truth.grid, SCHEME))
    found, theirs, gaps = score_masks(prediction, truth.array, truth.grid, SCHEME), 0.0, []
    for region, values in SCHEME.region_values.items():
        masks, started = [np.isin(labels, values) for labels in (prediction, truth.array)], time.perf_counter()
        expected = surface_package.scores(*masks, truth.grid.spacing_mm, SCHEME.tolerance_mm(region))
        theirs += time.perf_counter() - started
        gaps += [abs(found[f"{metric}_{region}"] - value) for metric, value in expected.items()]
    print(
        f"{name}: {own:.3f} s against {theirs:.2f} s, {theirs / own:.1f}×; they differ by {max(gaps):.0e}", flush=True
    )
    return own, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path)
    ratios = [theirs / own for own, theirs in (compare(*pair) for pair in pairs(parser.parse_args().data))]
    print(f"From {min(ratios):.1f} to {max(ratios):.1f}, median: {statistics.median(ratios):.1f}× surface-distance")


if __name__ == "__main__":
    main()
