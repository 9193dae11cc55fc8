"""Starting a process that only segments in a third of the time."""

import gc
import sys

# MONAI and nibabel import these wherever they are installed, and work without them. Segmenting uses none through them.
UNUSED_OPTIONS = ("ignite", "matplotlib", "scipy.signal", "pydicom", "tensorboard")


class _Hiding:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in UNUSED_OPTIONS:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def import_monai_for_segmenting() -> None:
    """MONAI then lacks its engines, handlers and plots for the life of this process. Others may still import them."""
    sys.meta_path.insert(0, hiding := _Hiding())
    gc.disable()  # Imports make a million objects and free none.
    try:
        import monai.bundle  # noqa: F401
    finally:
        sys.meta_path.remove(hiding)
        gc.freeze()
        gc.enable()
