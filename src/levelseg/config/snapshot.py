"""A config as it was called, before MONAI built anything from it."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from levelseg.config.bundles import read_config
from levelseg.config.checks import as_meant
from levelseg.config.references import ENTRY_KEYS, MACHINE_KEYS, PATH_KEYS, PLACE_KEYS, closure


class Snapshot:
    """All files and overrides merged into one config. `bundle` is the folder that its first file came from."""

    def __init__(self, config: Mapping[str, Any], bundle: Path) -> None:
        self.config = copy.deepcopy({key: value for key, value in config.items() if key != "_meta_"})
        self.config |= {key: str(Path(config[key]).resolve()) for key in PATH_KEYS if config.get(key)}
        self.config["snapshot"] = None
        self.bundle = bundle

    def value(self, key: str) -> Any:
        """What a plain key holds, with references and expressions worked out."""
        from monai.bundle import ConfigParser

        return ConfigParser(copy.deepcopy(closure(self.config, [key, "imports"]))).get_parsed_content(key)

    def describe(self, key: str) -> dict[str, Any]:
        """All the settings that decide what `key` does."""
        return without_places(closure(self.config, [key]))

    def changed_from(self, base_name: str, key: str) -> dict[str, Any]:
        """Of the settings that decide what `key` does, those that are not as in the bundle's `base_name`.yaml."""
        stored = as_meant(read_config(self.bundle / "configs" / f"{base_name}.yaml"))
        return {name: value for name, value in self.describe(key).items() if value != stored.get(name)}

    def inference_config(self) -> dict[str, Any]:
        """The bundle's inference.yaml, with what it shares with this training config written out."""
        inference = read_config(self.bundle / "configs" / "inference.yaml")
        shared = set(without_places(inference)) & set(self.config) - {"initialize", "run"}
        return closure(inference | without_places(closure(self.config, shared)), ENTRY_KEYS)


def without_places(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in (*PLACE_KEYS, *MACHINE_KEYS)}
