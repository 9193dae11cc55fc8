"""Reading, placing and writing scans and masks."""

from levelseg.imaging.grid import Grid
from levelseg.imaging.reading import Volume, open_source, read_labels, read_scan
from levelseg.imaging.source import Source

__all__ = ["Grid", "Source", "Volume", "open_source", "read_labels", "read_scan"]
