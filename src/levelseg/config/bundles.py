"""The bundles on disk, and their files."""

import shutil
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from levelseg.errors import InputError, UsageError, one_line, suggestion
from levelseg.files import atomic_folder, require_vacant
from levelseg.labels import LabelScheme

DEFAULT_BUNDLE = "kidney_ct"
BASE_CONFIGS = ("train", "inference", "evaluate")


def packaged_bundles() -> dict[str, Path]:
    root = Path(str(resources.files("levelseg.bundles")))
    return {path.parents[1].name: path.parents[1] for path in sorted(root.glob("*/configs/metadata.json"))}


def find_bundle(name: str | Path) -> Path:
    """A bundle folder or, if there is none of that name, a bundle that ships with levelseg."""
    if Path(name, "configs", "train.yaml").is_file():
        return Path(name).resolve()
    packaged = packaged_bundles()
    if str(name) not in packaged:
        rule = f"a bundle must be {', '.join(packaged)}, or a folder with configs/train.yaml"
        raise UsageError(f"{rule}, but is {name}{suggestion(str(name), packaged)}")
    return packaged[str(name)]


def find_overlay(bundle: Path, name: str) -> Path | None:
    """A file, or the name of one of the bundle's own overlays. The default recipe needs none."""
    own = {path.stem: path for path in sorted(bundle.glob("configs/*.yaml")) if path.stem not in BASE_CONFIGS}
    if name == "default" or name in own:
        return own.get(name)
    if Path(name).is_file():
        return Path(name).resolve()
    rule = f"a recipe must be {', '.join(['default', *own])}, or a YAML file"
    raise UsageError(f"{rule}, but is {name}{suggestion(name, own)}")


def training_files(bundle_name: str | Path, recipes: Sequence[str] = ()) -> list[Path]:
    bundle = find_bundle(bundle_name)
    return [bundle / "configs" / "train.yaml", *filter(None, (find_overlay(bundle, recipe) for recipe in recipes))]


def copy_bundle(bundle: Path, target: Path) -> None:
    require_vacant(target)
    with atomic_folder(target) as partial:
        shutil.copytree(bundle, partial, copy_function=shutil.copyfile, dirs_exist_ok=True)


def read_config(path: Path) -> dict[str, Any]:
    """One YAML or JSON file, as it stands."""
    try:
        config = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise UsageError(f"{path}: is not valid YAML: {one_line(error)}") from error
    if not isinstance(config, dict | None):
        raise InputError(path, f"must hold `key: value` lines, but holds {str(config)[:40]!r}")
    return config or {}


def read_label_scheme(files: Sequence[Path]) -> LabelScheme:
    """Without building the config, which would import torch."""
    config = {key: value for file in files for key, value in read_config(file).items()}
    keys = ("labels", "regions", "label_map", "lesions", "paired", "tolerances_mm", "frames")
    return LabelScheme(**{key: config[key] for key in keys if config.get(key)})
