"""What the full losses add to a step of `small`, and what the report's pictures add to `segment`."""

import argparse
import time
from pathlib import Path

import torch

from benchmarks.timing import median_seconds
from levelseg import Segmenter
from levelseg.config.bundles import training_files
from levelseg.config.workflow import build
from levelseg.reports.planes import illustrate

SHAPES = {"small": (3, 1, 40, 32, 32), "reference": (1, 1, 160, 160, 80)}


def loss_seconds(recipe: str, name: str) -> float:
    loss, (batch, _, *size) = (
        build(training_files("kidney_ct", [recipe]), {"loss": name}, "loss_function"),
        SHAPES[recipe],
    )
    scores, images = torch.randn(batch, 3, *size, requires_grad=True), torch.randn(SHAPES[recipe])
    labels = torch.randint(3, images.shape).float()
    return median_seconds(lambda: loss(scores, labels, images).backward(), 9)


def time_losses() -> float:
    added = {recipe: loss_seconds(recipe, "distance_edge") - loss_seconds(recipe, "baseline") for recipe in SHAPES}
    step = build(training_files("kidney_ct", ["small"]), {"loss": "distance_edge", "device": "cpu"}, "train#step")
    batch = {"image": torch.randn(SHAPES["small"]), "label": torch.randint(3, SHAPES["small"]).float()}
    print(
        f"Distance + edge add {added['reference']:.2f} s at the published patch, and {added['small']:.3f} s in `small`"
    )
    return added["small"] / median_seconds(lambda: step(batch), 9)


def time_pictures(run: Path, scans: list[Path]) -> None:
    segmenter = Segmenter.load(run)
    for path in scans:
        started = time.perf_counter()
        scan, mask = segmenter.read_and_segment(path)
        segmented = time.perf_counter()
        pictures = illustrate(scan, mask.array, mask.lesions, (-160, 300))
        share = (time.perf_counter() - segmented) / (segmented - started)
        print(f"{path.parent.name}: {len(pictures)} pictures add {share:.1%} to {segmented - started:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", metavar="RUN", type=Path)
    parser.add_argument("scans", metavar="SCAN", type=Path, nargs="+")
    arguments = parser.parse_args()
    time_pictures(arguments.run, arguments.scans)
    print(f"Distance + edge, as a share of a step of `small`: {time_losses():.1%}")


if __name__ == "__main__":
    main()
