"""Locate, then segment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from monai.inferers import Inferer
from torch import Tensor

from levelseg.devices import autocast, choose_precision
from levelseg.errors import UsageError, require_choice
from levelseg.imaging.grid import Box, bounding_box, format_sizes, placed_in
from levelseg.inference.regions import RegionPlanner
from levelseg.inference.window_inferer import BACKGROUND_SCORE, WindowInferer
from levelseg.networks import Localiser, load_weights, use_fast_layout
from levelseg.runs import Run


@dataclass(frozen=True)
class Approval:
    """What training found out about a localiser that passed its test.

    Attributes:
        least_voxels, least_organs: what the training cases usually hold.
        fitted_windows: whether windows shaped to the box scored as well as the sweep.
    """

    least_voxels: float
    least_organs: int
    fitted_windows: bool


class LocatingInferer(Inferer):
    """Segments only where the run's localiser sees foreground, and sweeps the whole scan whenever there is doubt.

    After a call, `last_mode` is "located", or "sweep" and the reason.

    Args:
        size_multiple: what the sides of the network's input must be multiples of.
        margin_voxels: the room that is left round what was found.
        mode: "auto", or "sweep" to leave the localiser unused.
    """

    def __init__(
        self,
        sweep: WindowInferer,
        localiser: Localiser,
        run_dir: Path | str | None,
        size_multiple: Sequence[int],
        margin_voxels: Sequence[int],
        mode: str = "auto",
    ) -> None:
        require_choice("mode", mode, ["auto", "sweep"])
        if any(side % multiple for side, multiple in zip(sweep.window, size_multiple, strict=True)):
            wanted, given = format_sizes(size_multiple), format_sizes(sweep.window)
            raise UsageError(f"each side of a window must be a multiple of size_multiple, {wanted}, but it is {given}")
        self.sweep, self.localiser, self._run_dir, self.mode = sweep, localiser, run_dir, mode
        self.size_multiple, self.margin_voxels = size_multiple, margin_voxels
        self.last_mode = ""

    @cached_property
    def approval(self) -> Approval | None:
        """Loads the localiser's weights, if the run has one that it may use."""
        run = Run(self._run_dir or ".")
        stored = self._run_dir and run.record_file.exists() and run.record().get("localiser")
        if not stored:
            return None
        load_weights(self.localiser, run.localiser)
        return Approval(**stored)

    @torch.no_grad()
    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Tensor:
        scores = [self._segment(image[None], network) for image in inputs.as_subclass(Tensor)]
        return torch.cat(scores) if len(scores) > 1 else scores[0]

    def find(self, image: Tensor, approval: Approval) -> list[Box] | str:
        """The boxes to segment, or the reason why the localiser is not to be trusted on this image."""
        use_fast_layout(self.localiser.to(image.device).eval(), image.device)
        with autocast(image.device, choose_precision(self.sweep.precision, image.device)):
            seen = self.localiser.look(image)
        if not seen.boxes or seen.voxels < approval.least_voxels or seen.organs < approval.least_organs:
            return "found less than usual"
        if not seen.is_sure:
            return "unsure"
        return [self._planner(image, approval).grown(box, self.margin_voxels, self.margin_voxels) for box in seen.boxes]

    def _segment(self, image: Tensor, network: Any) -> Tensor:
        if self.mode == "sweep" or self.approval is None:
            found: list[Box] | str = "as asked" if self.mode == "sweep" else "no localiser"
        else:
            found = self.find(image, self.approval)
            if not isinstance(found, str):
                if (scores := self._follow(image, network, found, self._planner(image, self.approval))) is not None:
                    self.last_mode = "located"
                    return scores
                found = "found in too many places"
        self.last_mode = f"sweep: {found}"
        return self.sweep(image, network)

    def _follow(self, image: Tensor, network: Any, boxes: list[Box], planner: RegionPlanner) -> Tensor | None:
        """Grows the regions until no mask touches their edges. None once a sweep would be less work."""
        if not planner.multiple and (near := self.sweep.near(image, network, boxes, self.margin_voxels)) is not None:
            return near
        whole = tuple(slice(0, size) for size in image.shape[2:])
        allowance = RegionPlanner(planner.shape, planner.window, planner.overlap).voxels_computed(whole)
        done: dict[str, Tensor] = {}
        while True:
            regions = planner.plan(boxes)
            pending = [region for region in regions if str(region) not in done]
            allowance -= sum(map(planner.voxels_computed, pending))
            if allowance < 0:
                return None
            for region in pending:
                done[str(region)] = self.sweep.slide(image[:, :, *region], network, planner.window_for(region))
            beyond = [box for region in regions if (box := self._beyond(region, done[str(region)], planner))]
            if not beyond:
                return _assemble(image, [(region, done[str(region)]) for region in regions])
            boxes = boxes + beyond

    def _beyond(self, region: Box, scores: Tensor, planner: RegionPlanner) -> Box | None:
        """The mask's box, reaching on past each inner edge of the region that it touches; None if it touches none."""
        inner = bounding_box((scores[0, 1:].amax(0) > scores[0, 0]).cpu().numpy())
        if inner is None:
            return None
        box = placed_in(region, inner)
        # Growing by the mask's own size keeps the number of rounds small.
        reach = [max(size // 4, side.stop - side.start) for size, side in zip(planner.window, box, strict=True)]
        before = [far * (0 < a.start == b.start) for a, b, far in zip(region, box, reach, strict=True)]
        after = [
            far * (size > a.stop == b.stop) for a, b, far, size in zip(region, box, reach, planner.shape, strict=True)
        ]
        return planner.grown(box, before, after) if any(before + after) else None

    def _planner(self, image: Tensor, approval: Approval) -> RegionPlanner:
        multiple = self.size_multiple if approval.fitted_windows else None
        return RegionPlanner(
            image.shape[2:], self.sweep.window, self.sweep.window_overlap, multiple, self.sweep.alignment or (1, 1, 1)
        )


def _assemble(image: Tensor, parts: list[tuple[Box, Tensor]]) -> Tensor:
    first = parts[0][1]
    size = 1, first.shape[1], *image.shape[2:]
    try:
        scores = first.new_zeros(size)
    except torch.OutOfMemoryError:
        scores = first.new_zeros(size, device="cpu")
    scores[:, 0] = BACKGROUND_SCORE
    for region, part in parts:
        scores[:, :, *region] = part
    return scores
