"""Fitting a run's localiser, and testing whether the run may use it."""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from scipy import ndimage
from torch import Tensor, nn

from levelseg.data import PreparedCase
from levelseg.errors import require_count
from levelseg.evaluation.dice import dice
from levelseg.files import atomic
from levelseg.imaging.grid import Box
from levelseg.inference.locating_inferer import Approval, LocatingInferer
from levelseg.networks import Localiser, load_weights, save_weights
from levelseg.networks.localiser import count_organs
from levelseg.terminal import Progress, say
from levelseg.training.patches import Patches
from levelseg.training.run_folder import RunFolder
from levelseg.training.schedule import Schedule
from levelseg.training.shortcut import Shortcut
from levelseg.training.step import Step

# A task this easy needs no more.
MAX_CASES = 100
MAX_COMPARED_CASES = 20
# One case's Dice moves by a few hundredths whenever the windows move at all, so the close limit is on the mean.
MEAN_DICE_TOLERANCE = 0.005
CASE_DICE_TOLERANCE = 0.1
# Against the sweep's own masks, every change counts as a loss, also one for the better.
DISAGREEMENT = 0.02
LEAST_SHARE_OF_MEDIAN = 0.6
DISPLACED_COPIES = 3
FOUND_SHARE = 0.1
BUDGET_SHARE = 0.15

Losses = dict[int, float]


class PooledCase:
    """A case as the localiser sees it. A block is foreground if a quarter of it is."""

    def __init__(self, case: PreparedCase, localiser: Localiser) -> None:
        self.file = case.folder / f"pooled_{'_'.join(map(str, localiser.pooling))}.npy"
        if not self.file.exists():
            image, label = (torch.from_numpy(case.load()[key])[None] for key in ("image", "label"))
            pooled = torch.cat([localiser.pool(image), localiser.pool((label > 0).float()) >= 0.25])
            with atomic(self.file) as partial:
                np.save(partial, pooled.numpy())
        self.spacing_mm = np.multiply(case.spacing_mm, localiser.pooling)
        self.foreground = [voxels] if len(voxels := np.argwhere(self.label()).astype(np.int16)) else []

    def label(self) -> np.ndarray:
        return np.load(self.file)[1, 0] > 0

    def load(self) -> dict[str, Any]:
        image, label = np.load(self.file, mmap_mode="c")
        return {"image": image, "label": label, "spacing_mm": self.spacing_mm, "foreground": self.foreground}


class LocaliserTraining(Shortcut):
    """`step` optimises the network of `inferer.localiser`. With `steps` at 0, the run gets no localiser.

    `transplant` gives a case an extra organ, for the test.
    """

    def __init__(self, inferer: LocatingInferer, patches: Patches, step: Step, steps: int, transplant: Any) -> None:
        require_count("localiser_steps", steps, least=0)
        self.inferer, self.patches, self.step, self.steps = inferer, patches, step, steps
        self.transplant = transplant
        self._limits: Approval | None = None
        inferer.approval = None  # The bundle may be another run, with a localiser of its own.

    def fit(self, cases: Sequence[PreparedCase], budget_seconds: float | None) -> Approval | None:
        """It hurries through its schedule rather than eat a run's budget. Gives its limits, which are untested."""
        if not self.steps:
            return None
        pooled = [PooledCase(case, self.inferer.localiser) for case in cases[:: -(-len(cases) // MAX_CASES)]]
        self.patches.cases = pooled
        schedule, started = Schedule(self.steps, self.steps, 1), time.monotonic()
        steps_per_second = self.steps / (BUDGET_SHARE * budget_seconds) if budget_seconds else 0
        with Progress("Fitting the localiser", self.steps, "step") as progress:
            for number, batch in enumerate(self.patches.batches(0, self.step.processes)):
                if (done := max(number, int(steps_per_second * (time.monotonic() - started)))) >= self.steps:
                    break
                self.step.set_progress(done, schedule)
                self.step(batch)
                progress.advance()
        least_voxels = LEAST_SHARE_OF_MEDIAN * statistics.median(int(case.label().sum()) for case in pooled)
        self._limits = Approval(
            least_voxels, statistics.median_high(count_organs(case.label()) for case in pooled), fitted_windows=False
        )
        return self._limits

    def store(self, run: RunFolder) -> None:
        """The run does not use it until `approve` has passed it."""
        if self._limits:
            save_weights(self.inferer.localiser, run.localiser)
        run.update_record(localiser_limits=self._limits and asdict(self._limits), localiser=None)

    def use_for_validation(self, run: RunFolder) -> None:
        """On the way, the untested localiser places whole windows."""
        if limits := run.record()["localiser_limits"]:
            load_weights(self.inferer.localiser, run.localiser)
            self.inferer.approval = Approval(**limits)

    def approve(self, run: RunFolder, network: nn.Module, cases: Sequence[PreparedCase], held_out: bool) -> None:
        """Tests the stored localiser beside the weights that the run kept."""
        if limits := run.record()["localiser_limits"]:
            load_weights(network, run.weights)
            approval = self.test(Approval(**limits), network.eval(), cases, held_out)
            run.update_record(localiser=approval and asdict(approval))

    def test(
        self,
        limits: Approval,
        network: nn.Module,
        cases: Sequence[PreparedCase],
        held_out: bool,
        labels_are_its_own: bool = False,
    ) -> Approval | None:
        """It must box every labelled component, wherever it does not hand over to the sweep of its own accord.

        Locating must then score as well as the sweep: with windows shaped to the box, or else with whole ones.
        Where the labels are the network's own, it must agree with the sweep instead.
        """
        trusted = 0
        for name, image, label in self._examples(cases, held_out):
            if not isinstance(boxes := self.inferer.find(image, limits), str):
                if not _covers(boxes, label):
                    say(f"The localiser missed a labelled part of {name}, so it will not be used")
                    return None
                trusted += 1
        if not trusted:
            say("The localiser was sure of no test case, so it will not be used")
            return None
        if name := self._missed_transplant(limits, network, cases[:MAX_COMPARED_CASES]):
            say(f"The localiser missed an organ that was copied within {name}, so it will not be used")
            return None
        candidates = [replace(limits, fitted_windows=True), limits]
        losses = [
            self._dice_lost(candidates, network, *example[1:], labels_are_its_own)
            for example in self._examples(cases[:MAX_COMPARED_CASES], held_out, 1)
        ]
        for index, candidate in enumerate(candidates):
            if _is_harmless(
                [loss[index] for loss in losses], DISAGREEMENT if labels_are_its_own else MEAN_DICE_TOLERANCE
            ):
                return candidate
        say("The localiser scored below the sweep on the test cases, so it will not be used")
        return None

    def _missed_transplant(self, limits: Approval, network: nn.Module, cases: Sequence[PreparedCase]) -> str:
        """The first case in which the sweep finds an extra organ and the localiser does not.

        The usual organs are all there, so nothing would make the localiser doubt itself.
        """
        transplant = self.transplant.set_random_state(0)
        for case in cases:
            grafted = transplant(data := case.load())
            graft = (grafted["label"] != data["label"])[0]
            image = torch.from_numpy(grafted["image"])[None].to(self.step.device)
            if isinstance(boxes := self.inferer.find(image, limits), str) or _covers(boxes, graft):
                continue
            if _classes(self.inferer.sweep, image, network)[graft].astype(bool).mean() > FOUND_SHARE:
                return case.case.name
        return ""

    def _dice_lost(
        self, candidates: Sequence[Approval], network: nn.Module, image: Tensor, label: np.ndarray, is_own: bool
    ) -> list[Losses]:
        """For each candidate, what each label that is present loses against the sweep."""

        def scores(classes: np.ndarray) -> dict[int, float]:
            return {value: dice(classes == value, label == value) for value in np.unique(label[label > 0]).tolist()}

        swept_classes = _classes(self.inferer.sweep, image, network)
        label = swept_classes if is_own else label
        swept, losses = scores(swept_classes), []
        for candidate in candidates:
            self.inferer.approval, self.inferer.mode = candidate, "auto"
            located = scores(_classes(self.inferer, image, network))
            losses.append({value: swept[value] - score for value, score in located.items()})
        return losses

    def _examples(
        self, cases: Sequence[PreparedCase], held_out: bool, copies: int = DISPLACED_COPIES
    ) -> Iterator[tuple[str, Tensor, np.ndarray]]:
        """With no case held out, training cases stand in, mirrored and moved within a larger field of view."""
        random = np.random.default_rng(0)
        for case in cases:
            data = case.load()
            for _ in range(1 if held_out else copies):
                image, label = data["image"][0], data["label"][0]
                if not held_out:
                    widths = [(random.integers(1, 2 + size // 4), 0) for size in label.shape]
                    image = np.pad(image[::-1], widths, constant_values=self.inferer.sweep.cval)
                    label = np.pad(label[::-1], widths)
                yield case.case.name, torch.from_numpy(image)[None, None].to(self.step.device), label


def _classes(inferer: Inferer, image: Tensor, network: nn.Module) -> np.ndarray:
    return inferer(image, network)[0].max(0).indices.cpu().numpy()


def _is_harmless(cases: Sequence[Losses], tolerance: float) -> bool:
    by_label = [
        [case[value] for case in cases if value in case] for value in {value for case in cases for value in case}
    ]
    return all(statistics.fmean(each) <= tolerance and max(each) <= CASE_DICE_TOLERANCE for each in by_label)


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
