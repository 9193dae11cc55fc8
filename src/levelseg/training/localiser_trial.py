"""The test that decides whether a run may use its localiser."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from monai.inferers import Inferer
from scipy import ndimage
from torch import Tensor, nn

from levelseg.data import StoredCase
from levelseg.evaluation.dice import dice
from levelseg.imaging.grid import Box, bounding_box
from levelseg.imaging.lesions import SPECK_ML, number_lesions
from levelseg.inference.locating_inferer import Approval, LocatingInferer
from levelseg.terminal import say

MAX_COMPARED_CASES = 20
CASE_DICE_TOLERANCE = 0.1
DISPLACED_COPIES = 3
FOUND_SHARE = 0.1

Losses = dict[int, float]
Example = tuple[StoredCase, Tensor, np.ndarray]


@dataclass(frozen=True)
class Trial:
    """`transplant` gives a case an extra organ. Unless `cases` were `held_out`, moved copies of them stand in."""

    inferer: LocatingInferer
    network: nn.Module
    transplant: Any
    cases: Sequence[StoredCase]
    held_out: bool
    device: torch.device
    # One case's Dice moves by a few hundredths whenever the windows move at all, so the close limit is on the mean.
    mean_dice_tolerance: ClassVar[float] = 0.005
    # A case's label is scored if there is more of it.
    least_ml: ClassVar[float] = 0

    def approval(self, limits: Approval) -> Approval | None:
        """It must box every labelled component, wherever it does not hand over to the sweep of its own accord.

        Locating must then score as well as the sweep: with windows shaped to the box, or else with whole ones.
        """
        fault = self._missed_part(limits) or self._missed_transplant(limits)
        if not fault:
            swept: dict[int, np.ndarray] = {}
            for candidate in (replace(limits, fitted_windows=True), limits):
                if not (fault := _harm(self._losses(candidate, swept), self.mean_dice_tolerance)):
                    return candidate
        say(f"The localiser {fault}, so it will not be used")
        return None

    def _missed_part(self, limits: Approval) -> str:
        is_trusted = False
        for case, image, label in self._examples(self.cases, DISPLACED_COPIES):
            if not isinstance(boxes := self.inferer.find(image, limits), str):
                if not _covers(boxes, self._to_be_boxed(label)):
                    return f"missed a labelled part of {case.name}"
                is_trusted = True
        return "" if is_trusted else "was sure of no test case"

    def _to_be_boxed(self, label: np.ndarray) -> np.ndarray:
        return label

    def _missed_transplant(self, limits: Approval) -> str:
        """An extra organ that the sweep finds. The usual ones are all there, so the localiser has no cause to doubt."""
        transplant = self.transplant.set_random_state(0)
        for case in self.cases[:MAX_COMPARED_CASES]:
            grafted = transplant(data := case.load())
            graft, image = (grafted["label"] != data["label"])[0], self._as_input(grafted["image"][0])
            if isinstance(boxes := self.inferer.find(image, limits), str) or _covers(boxes, graft):
                continue
            if classes_of(self.inferer.sweep, image, self.network)[graft].astype(bool).mean() > FOUND_SHARE:
                return f"missed an organ that was copied within {case.name}"
        return ""

    def _losses(self, candidate: Approval, swept: dict[int, np.ndarray]) -> list[Losses]:
        """What each label of each case loses against the sweep. `swept` keeps the sweep's masks for the next call."""
        self.inferer.approval, self.inferer.mode, losses = candidate, "auto", []
        for number, (case, image, label) in enumerate(self._compared()):
            if not isinstance(self.inferer.find(image, candidate), str):
                if number not in swept:
                    swept[number] = self._swept(image, label)
                losses.append(_lost(swept[number], self._located(case, image), label, case.spacing_mm, self.least_ml))
        return losses

    def _swept(self, image: Tensor, label: np.ndarray) -> np.ndarray:
        return classes_of(self.inferer.sweep, image, self.network)

    def _located(self, case: StoredCase, image: Tensor) -> np.ndarray:
        return classes_of(self.inferer, image, self.network)

    def _compared(self) -> Iterator[Example]:
        return self._examples(self.cases[:MAX_COMPARED_CASES], 1)

    def _examples(self, cases: Sequence[StoredCase], copies: int) -> Iterator[Example]:
        return self._as_stored(cases) if self.held_out else self._moved(cases, copies)

    def _as_stored(self, cases: Sequence[StoredCase]) -> Iterator[Example]:
        for case in cases:
            data = case.load()
            yield case, self._as_input(data["image"][0]), data["label"][0]

    def _moved(self, cases: Sequence[StoredCase], copies: int) -> Iterator[Example]:
        """A copy is mirrored, and moved within a larger field of view."""
        random = np.random.default_rng(0)
        for case in cases:
            data = case.load()
            image, label = data["image"][0], data["label"][0]
            for _ in range(copies):
                widths = [(random.integers(1, 2 + size // 4), 0) for size in label.shape]
                moved = np.pad(image[::-1], widths, constant_values=self.inferer.localiser.pad_value)
                yield case, self._as_input(moved), np.pad(label[::-1], widths)

    def _as_input(self, image: np.ndarray) -> Tensor:
        return torch.from_numpy(image)[None, None].to(self.device)


@dataclass(frozen=True)
class TrialOnOwnMasks(Trial):
    """The labels are the sweep's masks, so locating must agree with them, and nothing is swept again."""

    lesion_values: Sequence[int]
    mean_dice_tolerance = 0.02  # Every change counts as a loss, also one for the better.
    least_ml = SPECK_ML

    def _to_be_boxed(self, label: np.ndarray) -> np.ndarray:
        """Even a good model marks stray islands as its organ. Those too small to matter are left to the Dice."""
        parts, _ = ndimage.label(inside := label > 0, np.ones((3, 3, 3)))
        sizes = np.bincount(numbers := parts[inside])
        matters = sizes >= self.mean_dice_tolerance * len(numbers)
        matters[numbers[np.isin(label[inside], self.lesion_values)]] = True
        return matters[parts]

    def _swept(self, image: Tensor, label: np.ndarray) -> np.ndarray:
        return label

    def _located(self, case: StoredCase, image: Tensor) -> np.ndarray:
        return without_specks(super()._located(case, image), case.spacing_mm)

    def _compared(self) -> Iterator[Example]:
        return self._as_stored(self.cases[:MAX_COMPARED_CASES])


def classes_of(inferer: Inferer, image: Tensor, network: nn.Module) -> np.ndarray:
    return inferer(image, network)[0].max(0).indices.byte().cpu().numpy()


def without_specks(mask: np.ndarray, spacing_mm: Sequence[float]) -> np.ndarray:
    """A model's masks hold stray specks, which no localiser could learn."""
    if box := bounding_box(mask):
        parts, _ = number_lesions(mask[box] > 0, float(np.prod(spacing_mm)) / 1000, SPECK_ML)
        mask[box][parts == 0] = 0
    return mask


def _lost(
    swept: np.ndarray, located: np.ndarray, label: np.ndarray, spacing_mm: Sequence[float], least_ml: float
) -> Losses:
    """A label that is absent counts too, where locating alone finds more than a speck of it."""
    label_ml, located_ml, swept_ml = (
        np.bincount(each[each > 0], minlength=256) * np.prod(spacing_mm) / 1000 for each in (label, located, swept)
    )
    is_invented = (located_ml >= SPECK_ML) & (swept_ml <= least_ml)
    return {
        value: dice(swept == value, label == value) - dice(located == value, label == value)
        for value in np.flatnonzero((label_ml > least_ml) | is_invented).tolist()
    }


def _harm(cases: Sequence[Losses], tolerance: float) -> str:
    """Empty if there is none."""
    for value in sorted({value for case in cases for value in case}):
        lost = [case[value] for case in cases if value in case]
        if (mean := statistics.fmean(lost)) > tolerance or max(lost) > CASE_DICE_TOLERANCE:
            limits = f"the limits are {tolerance} and {CASE_DICE_TOLERANCE}"
            amounts = f"a Dice of {mean:.3f} on the mean and {max(lost):.3f} at most"
            return f"scored below the sweep for label {value}, by {amounts} ({limits})"
    return "" if cases else "was sure of no test case"


def _covers(boxes: list[Box], label: np.ndarray) -> bool:
    """A box that holds most of a component is enough, as the inferer follows a mask past its edge."""
    inside = np.zeros(label.shape, bool)
    for box in boxes:
        inside[box] = True
    components, number = ndimage.label(label > 0, np.ones((3, 3, 3)))
    sizes, covered = (
        np.bincount(each, minlength=number + 1)[1:] for each in (components[label > 0], components[inside])
    )
    return bool((covered > sizes / 2).all())
