"""MONAI bundles that segment lesions with boundary-aware losses."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from levelseg.inference import Segmenter

__version__ = "0.1.0"
__all__ = ["Segmenter", "__version__"]

# Huge pages spare the network most of its page faults. torch reads this once, when it first allocates.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `levelseg --help` should not pay.
    if name == "Segmenter":
        from levelseg.inference import Segmenter

        return Segmenter
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
