"""The checks that a data set must pass, in `levelseg check` and before training."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from levelseg.data.cases import Case
from levelseg.errors import InputError
from levelseg.imaging import Source, Volume, open_source, read_labels, read_scan
from levelseg.labels import LabelScheme


@dataclass
class Examination:
    """What could be read of a case, and each reason why the rest could not."""

    scan: Volume | None = None
    labels: Volume | None = None
    problems: list[InputError] = field(default_factory=list)


def examine(image: Path, label: Path | None, scheme: LabelScheme) -> Examination:
    """A fault in the scan hides none in the label map, nor the reverse."""
    found = Examination()

    def attempt(step: Callable, *arguments: object) -> object:
        try:
            return step(*arguments)
        except InputError as problem:
            found.problems.append(problem)
            return None

    source = attempt(open_source, image)
    if isinstance(source, Source):
        found.scan = attempt(read_scan, source, scheme.frames)  # type: ignore[assignment]
    if label is not None:
        found.labels = attempt(read_labels, label, scheme, source)  # type: ignore[assignment]
        if found.labels is None:
            attempt(read_labels, label, scheme)  # A wrong grid is found before a wrong value.
    found.problems = list({str(problem): problem for problem in found.problems}.values())
    return found


def leaks(folds: Mapping[Case, object], fingerprints: Mapping[Case, str]) -> Iterator[InputError]:
    """A scan or a group in two folds would be both trained on and scored."""
    for first, other in _crossing(folds, fingerprints):
        cause = f"is the same scan as {first.image}, but in fold {folds[other]} and not {folds[first]}"
        yield InputError(other.image, f"{cause}; remove one, or give both one group in a case list")
    for first, other in _crossing(folds, {case: case.group for case in folds if case.group}):
        cause = f"is in group {other.group} with {first.name}, but in fold {folds[other]} and not {folds[first]}"
        yield InputError(other.image, f"{cause}; give the group one fold")


def _crossing(folds: Mapping[Case, object], keys: Mapping[Case, str]) -> Iterator[tuple[Case, Case]]:
    members = defaultdict(list)
    for case in folds:
        if case in keys:
            members[keys[case]].append(case)
    for first, *others in members.values():
        yield from ((first, other) for other in others if folds[other] != folds[first])
