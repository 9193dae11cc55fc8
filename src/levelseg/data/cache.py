"""Preprocessed cases on disk, shared by runs."""

import inspect
import re
import site
import sys
import sysconfig
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

import levelseg
from levelseg.config.references import walk
from levelseg.data.cases import Case
from levelseg.errors import InputError, require_path
from levelseg.files import atomic, read_json, remove_partials, write_json
from levelseg.hashes import digest, file_digest
from levelseg.imaging import Source, open_source
from levelseg.imaging.measures import Measure, measure_classes
from levelseg.labels import LabelScheme

FOREGROUND_SAMPLES = 4096
INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())


@dataclass(frozen=True)
class StoredCase:
    """An image and its label on the network's grid, as `store_arrays` wrote them."""

    name: str
    folder: Path
    spacing_mm: list[float]

    @property
    def has_foreground(self) -> bool:
        return bool(len(self.load()["foreground"]))

    def load(self) -> dict[str, Any]:
        """The arrays are mapped, so that only what is used gets read."""
        arrays = {
            name: np.load(self.folder / f"{name}.npy", mmap_mode="c") for name in ("image", "label", "foreground")
        }
        return {**arrays, "spacing_mm": self.spacing_mm}


@dataclass(frozen=True)
class PreparedCase(StoredCase):
    """`content` is the hash of the case's files, and `seconds` is how long preparing it took."""

    case: Case
    content: str
    fingerprint: str
    shape: list[int]
    measures: dict[str, Measure]
    seconds: float


class Cache:
    """An entry is named by the content of a case's files and by `settings`, so a change in either makes a new one."""

    def __init__(
        self,
        cache_dir: Path | str | None,
        output_dir: Path | str | None,
        preprocessing: Callable,
        label_scheme: LabelScheme,
        settings: Any,
    ) -> None:
        self._cache_dir, self._output_dir = cache_dir, output_dir
        self.preprocessing = preprocessing
        self.label_scheme = label_scheme
        self.settings = settings

    @property
    def root(self) -> Path:
        return Path(self._cache_dir or default_cache_dir(require_path("output_dir", self._output_dir)))

    @cached_property
    def _users_code(self) -> list[str]:
        """The hashes of the user's own modules that define anything which the settings name."""
        code = (value for key, value in walk(self.settings) if key.endswith("_target_") or str(value).startswith("$"))
        words = set(re.findall(r"\w+", " ".join(map(str, code))))
        files = (module.__file__ for module in list(sys.modules.values()) if _defines_any(module, words))
        return sorted(file_digest(Path(str(file))) for file in files)

    def prepare(self, case: Case) -> PreparedCase:
        image, label = open_source(case.image), open_source(case.label)
        content = digest([image.content_digest(), label.content_digest()])
        folder = self.root / digest([content, self.settings, levelseg.__version__, *self._users_code])[:32]
        if not _is_whole(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".lock"):  # Folds and processes that start together do each case once.
                if not _is_whole(folder):
                    remove_partials(folder)
                    self._write_entry(image, label, folder)
        return PreparedCase(case.name, folder, case=case, content=content, **read_json(folder / "entry.json"))

    def _write_entry(self, scan: Source, labels: Source, folder: Path) -> None:
        started = time.monotonic()
        data = self.preprocessing({"image": scan, "label": labels})
        image, label = (np.asarray(data[key]) for key in ("image", "label"))
        store_arrays(folder, image, label)
        entry = {
            "fingerprint": data["image_volume"].fingerprint,
            "shape": image.shape[1:],
            "spacing_mm": [] if self.label_scheme.frames else data["image"].pixdim.tolist(),
            "measures": measure_classes(data["image_volume"], data["label_volume"].array, self.label_scheme),
            "seconds": time.monotonic() - started,
        }
        write_json(folder / "entry.json", entry)  # Last, since it marks the entry as whole.


def _defines_any(module: object, words: set[str]) -> bool:
    """Libraries, which lie where Python is installed or among its packages, do not count."""
    own = getattr(module, "__dict__", {})
    name, file = str(own.get("__name__")), str(own.get("__file__"))
    if name.startswith("levelseg.") or file.startswith(INSTALLED) or not file.endswith(".py"):
        return False
    things = (own[word] for word in words & own.keys() if not inspect.ismodule(own[word]))
    return any(getattr(thing, "__module__", name) == name for thing in things)


def _is_whole(folder: Path) -> bool:
    """A cluster may purge some of an entry's files, and a copy may be cut short."""
    try:
        read_json(folder / "entry.json")
        StoredCase("", folder, []).load()
    except (FileNotFoundError, InputError, ValueError, EOFError):
        return False
    return True


def store_arrays(folder: Path, image: np.ndarray, label: np.ndarray) -> None:
    for name, array in {"image": image, "label": label, "foreground": _sample_foreground(label[0])}.items():
        with atomic(folder / f"{name}.npy") as partial:
            np.save(partial, np.ascontiguousarray(array))


def default_cache_dir(run_dir: Path) -> Path:
    return run_dir.resolve().parent / "levelseg_cache"


def _sample_foreground(label: np.ndarray) -> np.ndarray:
    """Voxels spread evenly over each class that is present, as (classes, samples, axes)."""
    voxels = np.argwhere(label)
    values = label[tuple(voxels.T)]
    classes = [voxels[values == value] for value in np.unique(values)]
    samples = [members[np.linspace(0, len(members) - 1, FOREGROUND_SAMPLES).astype(int)] for members in classes]
    return np.array(samples, np.int32).reshape(len(classes), FOREGROUND_SAMPLES, label.ndim)
