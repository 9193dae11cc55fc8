"""Segmentation losses for 2D and 3D. They need only torch and MONAI."""

from .cross_entropy import CrossEntropyLoss
from .dice import SoftDiceLoss
from .distance_transform import signed_distance_mm
from .edge_guided import EdgeGuidedLoss
from .geodesic_active_contour import GeodesicActiveContourLoss
from .joint import JointLoss
from .level_set import LevelSetLoss
from .log_jaccard import LogJaccardLoss
from .signed_distance import SignedDistanceLoss
from .weighted_sum import WeightedSumLoss

__all__ = [
    "CrossEntropyLoss",
    "EdgeGuidedLoss",
    "GeodesicActiveContourLoss",
    "JointLoss",
    "LevelSetLoss",
    "LogJaccardLoss",
    "SignedDistanceLoss",
    "SoftDiceLoss",
    "WeightedSumLoss",
    "signed_distance_mm",
]
