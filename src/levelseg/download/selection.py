"""The cases that `--cases` names."""

import re
from collections.abc import Sequence

from levelseg.download.data_sets import DataSet, case_name
from levelseg.errors import UsageError


def select_cases(data_set: DataSet, ranges: str | None) -> list[str]:
    """`ranges` is such as "0-9,15". A range may span a gap in the numbers, but must start and end on a case."""
    if ranges is None:
        return data_set.cases
    spans = [_parse_range(data_set, part) for part in ranges.split(",")]
    return [case_name(number) for number in data_set.numbers if any(number in span for span in spans)]


def _parse_range(data_set: DataSet, text: str) -> range:
    match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text.strip())
    span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not span:
        raise UsageError(f"--cases must be numbers and rising ranges, such as 0-9,15, but holds {text!r}")
    for end in (span[0], span[-1]):
        if end not in data_set.numbers:
            raise UsageError(
                f"--cases must be among {_as_ranges(data_set.numbers)} in {data_set.name}, but holds {end}"
            )
    return span


def _as_ranges(numbers: Sequence[int]) -> str:
    firsts = [number for number in numbers if number - 1 not in numbers]
    lasts = [number for number in numbers if number + 1 not in numbers]
    return ",".join(f"{first}-{last}" for first, last in zip(firsts, lasts, strict=True))
