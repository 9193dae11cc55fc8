"""Parsing the command line."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

import yaml

from levelseg.config.references import PATH_KEYS
from levelseg.errors import UsageError, one_line

TEXT_KEYS = (*PATH_KEYS, "time_budget", "loss")


class Parser(argparse.ArgumentParser):
    """Takes no abbreviation, which would let a misspelt option pass, and gives each error as one line."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")

    @property
    def options(self) -> list[str]:
        return list(self._option_string_actions)


def split_options(words: Sequence[str], known: Sequence[str]) -> tuple[list[str], dict[str, str | None]]:
    """Take out the options that are not `known`, with their values, wherever they stand."""
    kept: list[str] = []
    others: dict[str, str | None] = {}
    pending = list(words)
    while pending:
        word = pending.pop(0)
        option, equals, value = word.partition("=")
        if word == "--":
            return [*kept, word, *pending], others
        if not word.startswith("--") or option in known:
            kept.append(word)
        elif equals or not pending or pending[0].startswith("--"):
            others[option] = value if equals else None
        else:
            others[option] = pending.pop(0)
    return kept, others


def to_overrides(options: dict[str, str | None]) -> dict[str, Any]:
    """Values are YAML, except that paths and names stay text."""
    overrides = {}
    for option, text in options.items():
        key = option.removeprefix("--").replace("-", "_")
        if not text:
            raise UsageError(f"{option} needs a value")
        try:
            overrides[key] = text if key in TEXT_KEYS and text != "null" else yaml.safe_load(_quoted(text))
        except yaml.YAMLError as error:
            raise UsageError(f"{option} must be a YAML value, but is {text!r}: {one_line(error)}") from error
    return overrides


def _quoted(text: str) -> str:
    """MONAI's references and expressions are not plain YAML, and YAML would read the 3:1 of {3:1} in base 60."""
    if text.startswith("{"):
        return re.sub(r"(?<=\d):(?=-?\d)", ": ", text)
    return yaml.safe_dump(text) if text.startswith(("$", "@", "%")) else text
