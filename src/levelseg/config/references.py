"""Which keys of a config refer to which."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

SEPARATOR = re.compile("#|::")
REFERENCE = re.compile(r"[@%](\w+)")
# The keys that MONAI or another host reads. Every other key is there because something refers to it.
ENTRY_KEYS = frozenset(
    {"_meta_", "imports", "initialize", "run", "finalize", "training", "inference", "evaluation"}
    | {"bundle_root", "inferer", "postprocessing"}
)
# What a run does not depend on.
PLACE_KEYS = ("bundle_root", "dataset_dir", "output_dir", "cache_dir")
THIS_MACHINE = {"device": "auto", "num_workers": None, "compile": "auto"}
MACHINE_KEYS = (*THIS_MACHINE, "distributed")
LENGTH_KEYS = ("max_epochs", "max_steps", "time_budget")
PATH_KEYS = (*PLACE_KEYS, "init")


def walk(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every value at any depth, with its key as it is typed, such as `patch#zoom_range#0`."""
    yield key, node
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for name, child in children:
        yield from walk(child, f"{key}#{name}" if key else str(name))


def referred_to(node: Any) -> set[str]:
    """The top-level keys that `node` refers to."""
    texts = (value for _, value in walk(node) if isinstance(value, str) and value.startswith(("$", "@", "%")))
    return {name for text in texts for name in REFERENCE.findall(text) if not name.isdecimal()}


def closure(config: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """These keys and all that they need, in the config's order."""
    needed: set[str] = set()
    pending = set(keys)
    while pending := (pending - needed) & set(config):
        needed |= pending
        pending = referred_to([config[key] for key in pending if key not in PATH_KEYS])
    return {key: value for key, value in config.items() if key in needed}


def in_use(config: Mapping[str, Any]) -> dict[str, Any]:
    """A training config less the losses that it does not choose, and the keys that only those need."""
    losses, text = config.get("losses", {}), str(config)
    if config.get("loss") in losses:
        named = {config["loss"], *re.findall(r"losses(?:#|::)(\w+)", text)}
        config = {**config, "losses": {name: loss for name, loss in losses.items() if name in named}}
    return closure(config, ENTRY_KEYS)


def with_length(config: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Of several limits the shortest would hold, so a new one clears the others."""
    limits = dict.fromkeys(LENGTH_KEYS)
    return {**config, **(limits if limits.keys() & changes.keys() else {}), **changes}
