"""Augmenting less where the cases bring variety themselves."""

from collections.abc import Mapping
from typing import Any


def need_of_variety(data: Mapping[str, Any], few_cases: float) -> float:
    """1 while the data's `case_count` is at most `few_cases`. Beyond that, it falls in proportion."""
    return float(min(1, few_cases / data.get("case_count", 1)))
