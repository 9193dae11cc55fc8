"""Segmenting one scan, or a folder of them."""

from levelseg.inference.batch import Batch
from levelseg.inference.even_windows import EvenWindowInferer
from levelseg.inference.locating_inferer import LocatingInferer
from levelseg.inference.scans import Scans
from levelseg.inference.segmentation import Segmentation
from levelseg.inference.segmenter import Segmenter, load_ensemble
from levelseg.inference.window_inferer import WindowInferer

__all__ = [
    "Batch",
    "EvenWindowInferer",
    "LocatingInferer",
    "Scans",
    "Segmentation",
    "Segmenter",
    "WindowInferer",
    "load_ensemble",
]
