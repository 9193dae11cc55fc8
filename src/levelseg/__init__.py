"""MONAI bundles that segment lesions with boundary-aware losses."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from levelseg.inference import Segmenter

__version__ = "0.1.0"
__all__ = ["Segmenter", "__version__"]


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, which `levelseg --help` should not pay.
    if name == "Segmenter":
        from levelseg.inference import Segmenter

        return Segmenter
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
