"""Building a config in the way that `python -m monai.bundle` does."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from levelseg.config.bundles import find_bundle, read_config
from levelseg.config.checks import as_meant, require_known
from levelseg.config.references import PATH_KEYS, SEPARATOR, referred_to
from levelseg.errors import UsageError, explain, one_line, require_choice, suggestion, wrong_config

if TYPE_CHECKING:
    from monai.bundle import ConfigParser

Option = TypeVar("Option")


def build(files: Sequence[Path], overrides: Mapping[str, Any], key: str) -> Any:
    return open_config(files, overrides)(key)


def open_config(files: Sequence[Path], overrides: Mapping[str, Any]) -> Callable[[str], Any]:
    """Lay the other files and then the overrides over the first file. The result builds the object under a key."""
    layers = [read_config(file) for file in files]
    overrides = {key: Path(value) if key in PATH_KEYS and value else value for key, value in overrides.items()}
    known = {SEPARATOR.split(str(name))[0] for layer in layers for name in layer}
    known |= referred_to([layers, list(overrides.values())])
    require_known((SEPARATOR.split(name.removeprefix("+"))[0] for name in overrides), known, "option")

    from monai.bundle import ConfigWorkflow  # Slow, so only once the call is known to be right.

    with _without_monai_notices():
        workflow = ConfigWorkflow(str(files[0]))
    for layer in [*layers[1:], overrides]:
        for name, value in layer.items():
            _lay_over(workflow.parser, str(name), value)
    with _blaming_the_config():
        workflow.initialize()
    return _blaming_the_config()(workflow.parser.get_parsed_content)


def training_config(bundle_root: Path | str | None, default: str) -> "ConfigParser":
    """The train.yaml under `bundle_root`. Tools that skip `initialize` may give none, and get the default's."""
    from monai.bundle import ConfigParser

    return ConfigParser(as_meant(read_config(find_bundle(bundle_root or default) / "configs" / "train.yaml")))


def choose(key: str, name: str, options: Mapping[str, Option]) -> Option:
    """The option that the config's `key` names."""
    require_choice(key, name, options)
    return options[name]


def _lay_over(parser: "ConfigParser", key: str, value: Any) -> None:
    from monai.bundle.utils import merge_kv

    parts = SEPARATOR.split(key.removeprefix("+"))
    for depth in range(1, len(parts)):
        if "#".join(parts[:depth]) not in parser:
            siblings = parser["#".join(parts[: depth - 1])]
            known = map(str, siblings) if isinstance(siblings, dict) else ()
            raise UsageError(f"unknown config key: {key}{suggestion(parts[depth - 1], known)}")
    try:
        merge_kv(parser, key, value)
    except (ValueError, IndexError, TypeError) as error:
        raise UsageError(f"cannot set {key} to {value!r}: {one_line(error)}") from error


@contextmanager
def _blaming_the_config() -> Iterator[None]:
    """Building reads no data, so whatever fails in it was given a wrong value."""
    try:
        yield
    except Exception as error:
        raise explain(error) or wrong_config(error) from None


@contextmanager
def _without_monai_notices() -> Iterator[None]:
    from monai.bundle.workflows import logger

    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
