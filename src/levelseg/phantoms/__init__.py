"""Seeded synthetic contrast-enhanced abdominal CT, for demos, tests and benchmarks."""

from levelseg.phantoms.phantom import Phantom, make_phantom
from levelseg.phantoms.scan import paint_scan

__all__ = ["Phantom", "make_phantom", "paint_scan"]
