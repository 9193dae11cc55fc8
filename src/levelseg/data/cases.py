"""What a data set holds."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from levelseg.data.names import patient_in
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


def by_patient(cases: list[Case], path_names: Iterable[str]) -> list[Case]:
    """Cases with no group or fold get the patient that their paths name."""
    pairs = zip(cases, map(patient_in, path_names), strict=True)
    return [replace(case, group=own) if own and not case.group and case.fold is None else case for case, own in pairs]
