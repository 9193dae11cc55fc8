"""Refusing misspelt keys, which MONAI would take in silence, and reading values as they were meant."""

import inspect
import pydoc
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from levelseg.config.references import ENTRY_KEYS, PATH_KEYS, referred_to, walk
from levelseg.errors import UsageError, suggestion

EXPONENT_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")
WORDS = {"true": True, "false": False, "null": None}
COMPONENT_KEYS = ("_target_", "_disabled_", "_requires_", "_desc_", "_mode_")
SECTIONS = ("train", "validate")
HINTS = {"recipe": "; give a recipe as a second config file, as in --config_file \"['train.yaml', 'small.yaml']\""}
KINDS = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    list: "a list, such as [1, 2, 3]",
    dict: "a mapping",
}


def as_meant(value: Any) -> Any:
    """YAML takes `1e-3` for text, and Fire takes `false` for text."""
    if isinstance(value, dict):
        return {key: as_meant(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [as_meant(child) for child in value]
    if isinstance(value, str):
        return float(value) if EXPONENT_NUMBER.fullmatch(value) else WORDS.get(value.lower(), value)
    return value


def check_keys(config: Mapping[str, Any], base: Mapping[str, Any], is_stored: bool) -> None:
    """A key must be read by a host, or be referred to by the config or by the `base` file that it was laid over.

    A run's stored `base` was checked when it was written, and may hold keys that its recipe left unused.
    """
    wanted, wanted_by_base = (referred_to(_without_paths(each)) for each in (config, base))
    require_known(config, ENTRY_KEYS | wanted | wanted_by_base | set(base if is_stored else ()), "config key")
    for key in sorted(wanted - set(config)):
        raise UsageError(f"the config refers to @{key}, but does not set it{suggestion(key, config)}")
    for section in SECTIONS:
        if isinstance(config.get(section), dict) and section in base:
            used = {name for name in config[section] if re.search(rf"@{section}(#|::){name}\b", str(config))}
            require_known(config[section], {*base[section], *used}, f"key under {section}")


def check_kinds(config: Mapping[str, Any], base: Mapping[str, Any]) -> None:
    """A value that replaces a number, a list or a mapping must be one too. Whether null may is up to its reader."""
    originals = dict(walk(base))
    for key, value in walk(config):
        kind = KINDS.get(type(originals.get(key)))
        # A component's arguments may change with its _target_, and these two may also be a word.
        is_free = "#" in key or key in ("fold", "compile")
        if kind is None or is_free or value is None or str(value).startswith(("$", "@", "%")):
            continue
        if KINDS.get(type(value)) != kind:
            raise UsageError(f"{key} must be {kind}, but is {value!r}")


def check_ranges(config: Mapping[str, Any]) -> None:
    """MONAI trains on without a word where a window is upside down or a probability is 5."""
    for key, value in walk(config):
        numbers = all(type(each) in (int, float) for each in (value if isinstance(value, list) else [value]))
        if numbers and key.endswith("prob") and not (isinstance(value, int | float) and 0 <= value <= 1):
            raise UsageError(f"{key} must be a probability from 0 to 1, but is {value}")
        if numbers and key.endswith("window_hu") and not (len(value) == 2 and value[0] < value[1]):
            raise UsageError(f"{key} must be [low, high], but is {value}")
        if numbers and key == "std_hu" and value <= 0:
            raise UsageError(f"{key} must be above 0, but is {value}")


def check_components(config: Mapping[str, Any], full_name: Callable[[str], Any]) -> None:
    """Each `_target_` must exist, and take the arguments beside it."""
    for key, node in walk(config):
        if not isinstance(node, dict) or not isinstance(node.get("_target_"), str) or node.get("_disabled_"):
            continue
        found = full_name(node["_target_"]) or node["_target_"]
        target = pydoc.locate(found if isinstance(found, str) else found[0])
        if not callable(target):
            raise UsageError(f"{key}: cannot find {node['_target_']}; is it spelt right, and can Python import it?")
        parameters = inspect.signature(target).parameters.values()
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            require_known(node, [*COMPONENT_KEYS, *(parameter.name for parameter in parameters)], f"key under {key}")


def require_known(names: Iterable[Any], known: Iterable[str], what: str) -> None:
    known = set(known)
    for name in map(str, names):
        if name not in known:
            raise UsageError(f"unknown {what}: {name}{HINTS.get(name) or suggestion(name, known)}")


def _without_paths(config: Mapping[str, Any]) -> list[Any]:
    return [value for key, value in config.items() if key not in PATH_KEYS]
