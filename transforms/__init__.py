"""The MONAI transforms that the bundles name, where MONAI's own are too slow or do not read scans as they come."""

from .colour import Clahed, RandColourShiftd
from .enhancement import RandEnhancementd
from .fit_frame import LoadFramed, RestoreFrameMaskd
from .load_scan import LoadScand
from .noise import RandNoiseByVariance, RandNoiseByVarianced
from .orient_and_resample import OrientAndResample, OrientAndResampled
from .patch import RandPatchd
from .resample_as_planned import ResampleAsPlannedd
from .restore_mask import RestoreMaskd
from .transplant import RandTransplantd
from .turn_frame import RandTurnFramed

__all__ = [
    "Clahed",
    "LoadFramed",
    "LoadScand",
    "OrientAndResample",
    "OrientAndResampled",
    "RandColourShiftd",
    "RandEnhancementd",
    "RandNoiseByVariance",
    "RandNoiseByVarianced",
    "RandPatchd",
    "RandTransplantd",
    "RandTurnFramed",
    "ResampleAsPlannedd",
    "RestoreFrameMaskd",
    "RestoreMaskd",
]
