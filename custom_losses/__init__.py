"""Segmentation losses for 2D and 3D. They need only torch and MONAI."""

from .cross_entropy import CrossEntropyLoss
from .dice import SoftDiceLoss
from .geodesic_active_contour import GeodesicActiveContourLoss
from .level_set import LevelSetLoss
from .weighted_sum import WeightedSumLoss

__all__ = ["CrossEntropyLoss", "GeodesicActiveContourLoss", "LevelSetLoss", "SoftDiceLoss", "WeightedSumLoss"]
