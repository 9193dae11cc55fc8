"""Fitting a run's localiser."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import nn

from levelseg.data import PreparedCase, StoredCase
from levelseg.errors import require_count
from levelseg.files import atomic
from levelseg.inference.locating_inferer import Approval, LocatingInferer
from levelseg.networks import Localiser, load_weights, save_weights
from levelseg.networks.localiser import count_organs
from levelseg.terminal import Progress
from levelseg.training.budget import time_steps
from levelseg.training.localiser_trial import Trial
from levelseg.training.patches import Patches
from levelseg.training.run_folder import RunFolder
from levelseg.training.schedule import Schedule
from levelseg.training.shortcut import Shortcut
from levelseg.training.step import Step

# A task this easy needs no more.
MAX_CASES = 100
LEAST_SHARE_OF_MEDIAN = 0.6
BUDGET_SHARE = 0.15


class PooledCase:
    """A case as the localiser sees it. A block is foreground if a quarter of it is."""

    def __init__(self, case: StoredCase, localiser: Localiser) -> None:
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
        self.transplant, self._steps_asked = transplant, steps
        self._limits: Approval | None = None
        inferer.approval = None  # The bundle may be another run, with a localiser of its own.

    def fit(self, cases: Sequence[StoredCase], budget_seconds: float | None) -> Approval | None:
        """It takes fewer steps rather than eat a run's budget. Gives its limits, which are untested."""
        if not self.steps:
            return None
        pooled = [PooledCase(case, self.inferer.localiser) for case in cases[:: -(-len(cases) // MAX_CASES)]]
        self.patches.cases = pooled
        if seconds := BUDGET_SHARE * (budget_seconds or 0):
            step_seconds = time_steps(self.step, self.patches.batches(0, self.step.processes), seconds)
            self.steps = max(1, min(self.steps, int(seconds / step_seconds)))
        schedule = Schedule(self.steps, self.steps, 1)
        with Progress("Fitting the localiser", self.steps, "step") as progress:
            for done, batch in zip(range(self.steps), self.patches.batches(0, self.step.processes), strict=False):
                self.step.set_progress(done, schedule)
                self.step(batch)
                progress.advance()
        least_voxels = LEAST_SHARE_OF_MEDIAN * statistics.median(int(case.label().sum()) for case in pooled)
        self._limits = Approval(
            least_voxels, statistics.median_high(count_organs(case.label()) for case in pooled), fitted_windows=False
        )
        return self._limits

    def fitted_keys(self) -> dict[str, int]:
        return {"localiser_steps": self.steps} if self.steps < self._steps_asked else {}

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
            trial = Trial(self.inferer, network.eval(), self.transplant, cases, held_out, self.step.device)
            approval = trial.approval(Approval(**limits))
            run.update_record(localiser=approval and asdict(approval))
