"""Each part that we wrote in place of MONAI's, beside MONAI's.

    python -m benchmarks.parts CASE_FOLDER

The folder holds imaging.nii.gz and segmentation.nii.gz.
"""

import argparse
import copy
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from monai import transforms as stock

from benchmarks.literal_losses import literal_gac, literal_lsf
from benchmarks.timing import median_seconds
from levelseg.config.bundles import find_bundle
from levelseg.config.workflow import build
from levelseg.custom_losses import GeodesicActiveContourLoss, LevelSetLoss
from levelseg.inference import WindowInferer
from levelseg.transforms import RandPatchd

KEYS = ["image", "label"]
SPACING_MM = (1.62, 1.62, 3.22)
PATCH = (160, 160, 80)
Pair = tuple[Callable[[], object], Callable[[], object]]


def reference(key: str) -> Any:
    configs = find_bundle("kidney_ct") / "configs"
    return build([configs / "train.yaml", configs / "reference.yaml"], {}, key)


def stock_preprocessing(mode: int | str = 3) -> stock.Compose:
    return stock.Compose(
        [
            stock.LoadImaged(KEYS, ensure_channel_first=True),
            stock.Orientationd(KEYS, "RAS"),
            stock.Spacingd(KEYS, SPACING_MM, mode=[mode, "nearest"]),
            stock.ScaleIntensityRanged("image", -79, 304, -79, 304, clip=True),
            stock.NormalizeIntensityd("image", 101, 76.9),
        ]
    )


def preprocessing(case: dict[str, Path]) -> Pair:
    ours, theirs = reference("preprocessing"), stock_preprocessing()
    return lambda: ours(case), lambda: theirs(case)


def restoring(case: dict[str, Path]) -> Pair:
    def with_scores(data: dict) -> dict:
        return {**data, "pred": torch.cat([data["label"] == value for value in range(3)]).float()}

    steps = stock_preprocessing("bilinear")
    invert = stock.Invertd("pred", steps, "image", nearest_interp=False)
    ours, theirs = reference("postprocessing"), stock.Compose([invert, stock.AsDiscreted("pred", argmax=True)])
    our_data, their_data = with_scores(reference("preprocessing")(case)), with_scores(steps(case))
    return lambda: ours(our_data), lambda: theirs(copy.deepcopy(their_data))


def patches(case: dict[str, Path]) -> Pair:
    data = reference("preprocessing")(case)
    arrays = {key: data[key].numpy() for key in KEYS} | {"spacing_mm": SPACING_MM, "foreground": []}
    ours = RandPatchd(PATCH, rotate_degrees=15, rotate_prob=1, zoom_range=(0.85, 1.25), zoom_prob=1)
    angle, modes = math.radians(15), ["bilinear", "nearest"]
    theirs = stock.Compose(
        [
            stock.RandSpatialCropd(KEYS, [int(1.3 * side) for side in PATCH]),
            stock.RandRotated(KEYS, angle, angle, angle, prob=1, mode=modes),
            stock.RandZoomd(KEYS, 1, 0.85, 1.25, mode=["trilinear", "nearest"]),
            stock.CenterSpatialCropd(KEYS, PATCH),
        ]
    )
    return lambda: ours(arrays), lambda: theirs({key: data[key] for key in KEYS})


def losses(case: dict[str, Path]) -> Pair:
    scores = torch.randn(1, 3, *PATCH, requires_grad=True)
    label = torch.zeros_like(scores).scatter_(1, torch.randint(3, (1, 1, *PATCH)), 1.0)

    def backward(lsf: Callable, gac: Callable) -> None:
        probability = scores.softmax(1)
        (lsf(probability, label) + gac(probability, label)).backward()

    # As in a `WeightedSumLoss`, which has made the one-hot label already.
    ours = [kind(to_onehot_y=True).from_probabilities for kind in (LevelSetLoss, GeodesicActiveContourLoss)]
    return lambda: backward(*ours), lambda: backward(literal_lsf, literal_gac)


def window(case: dict[str, Path]) -> Pair:
    image = stock.CenterSpatialCrop(PATCH)(reference("preprocessing")(case)["image"]).as_tensor()[None]
    ours, theirs = reference("network_def").eval(), reference("network_def").eval()
    return lambda: WindowInferer(PATCH)(image, ours), torch.no_grad()(lambda: theirs(image))


PARTS = {
    "Rotated and zoomed patch": patches,
    "LSF + GAC, forward and backward (beside the literal formulas)": losses,
    "One window of the published network": window,
    "Mask back onto the scan's grid": restoring,
    "Reading and preprocessing a case": preprocessing,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    case = {"image": folder / "imaging.nii.gz", "label": folder / "segmentation.nii.gz"}
    warnings.simplefilter("ignore", FutureWarning)
    for name, part in PARTS.items():
        ours, theirs = map(median_seconds, part(case))
        print(f"{name}: {ours:.3f} s against {theirs:.3f} s, {theirs / ours:.1f}×", flush=True)


if __name__ == "__main__":
    main()
