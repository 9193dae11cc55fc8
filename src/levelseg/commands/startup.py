"""Starting a process that only segments in a third of the time."""

import gc
import sys

# MONAI and nibabel import these wherever they are installed, and work without them. Segmenting uses none through them.
UNUSED_OPTIONS = ("ignite", "matplotlib", "scipy.signal", "pydicom", "tensorboard")


def import_monai_for_segmenting() -> None:
    """MONAI then lacks its engines, handlers and plots for the life of this process. Others may still import them."""
    hidden = [name for name in UNUSED_OPTIONS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()  # Imports make a million objects and free none.
    try:
        import monai.bundle  # noqa: F401
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()
        gc.enable()
