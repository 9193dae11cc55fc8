"""The MONAI transforms that the bundles name, where MONAI's own are too slow or do not read scans as they come."""

from .enhancement import RandEnhancementd
from .load_scan import LoadScand
from .noise import RandNoiseByVariance, RandNoiseByVarianced
from .orient_and_resample import OrientAndResample, OrientAndResampled
from .patch import RandPatchd
from .restore_mask import RestoreMaskd
from .transplant import RandTransplantd

__all__ = [
    "LoadScand",
    "OrientAndResample",
    "OrientAndResampled",
    "RandEnhancementd",
    "RandNoiseByVariance",
    "RandNoiseByVarianced",
    "RandPatchd",
    "RandTransplantd",
    "RestoreMaskd",
]
