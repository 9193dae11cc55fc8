"""Rules that put a case in a fold."""

import random
from collections.abc import Sequence

from levelseg.data.cases import Case
from levelseg.errors import UsageError


class FoldsByName:
    """A case's fold follows from its group, or else its name, so that adding cases moves none.

    The rule sums the name's bytes. Unlike a hash, that deals numbered cases out evenly, however few they are.
    """

    def __init__(self, folds: int = 5) -> None:
        self.folds = folds

    def __call__(self, case: Case) -> int | None:
        if case.fold is not None:
            return case.fold
        name = (case.group or case.name).encode(errors="surrogateescape")
        return (sum(name) - sum(b"case_00000")) % self.folds

    def assign(self, cases: Sequence[Case]) -> dict[Case, int]:
        return {case: fold for case in cases if (fold := self(case)) is not None}

    def inner(self, cases: Sequence[Case]) -> list[Case]:
        """Those of the training cases that are set aside to choose on."""
        raise UsageError(f"{type(self).__name__} has no inner split")


class ShuffledFolds(FoldsByName):
    """A published split: numbered cases are shuffled and dealt out in turn, and then some are left out.

    A case that is not among them falls back on its name, and a fold or a group in a case list comes first.
    """

    def __init__(self, name_format: str, cases: int, seed: int, left_out: Sequence[int] = (), folds: int = 5) -> None:
        super().__init__(folds)
        numbers = list(range(cases))
        random.Random(seed).shuffle(numbers)
        self.published = {
            name_format.format(number): None if number in left_out else position % folds
            for position, number in enumerate(numbers)
        }

    def __call__(self, case: Case) -> int | None:
        """None for a case that is left out."""
        published = self.published.get(case.name.rpartition("/")[2], super().__call__(case))
        listed = case.fold is not None or case.group is not None
        return super().__call__(case) if listed and published is not None else published
