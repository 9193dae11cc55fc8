"""What a data set holds."""

from dataclasses import dataclass, field
from pathlib import Path

from levelseg.errors import InputError


@dataclass(frozen=True)
class Case:
    """A scan and its label map. Cases of one `group`, such as a patient, share a fold."""

    name: str
    image: Path
    label: Path
    group: str | None = None
    fold: int | None = None


@dataclass
class Listing:
    """The cases, the scans with no label, and what could not be paired."""

    cases: list[Case] = field(default_factory=list)
    unlabelled: list[Path] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
