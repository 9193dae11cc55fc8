"""DICOM series in, DICOM SEG out. Needs the `dicom` extra."""

from levelseg.dicom.folder import LeftOut, Survey, survey
from levelseg.dicom.seg_reading import DicomSeg
from levelseg.dicom.series import DicomSeries

__all__ = ["DicomSeg", "DicomSeries", "LeftOut", "Survey", "survey"]
