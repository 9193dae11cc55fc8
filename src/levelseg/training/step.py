"""One step of optimisation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from monai.inferers import Inferer
from torch import Tensor, nn
from torch.nn import functional

from levelseg.devices import choose_precision
from levelseg.networks import DeepSupervision, use_fast_layout
from levelseg.networks.tensor_cores import use_tensor_cores
from levelseg.networks.winograd import computing_in
from levelseg.training.compiling import Compiler
from levelseg.training.patches import Batch
from levelseg.training.processes import Processes
from levelseg.training.schedule import Schedule
from levelseg.training.shares import gradient_sizes


class Step:
    """MONAI's own step mixes precision on CUDA only, and reports one loss.

    Past the part of a run given by `freeze_batch_norm_at`, batch norm uses its running statistics. A network that
    only ever sees a small batch's own learns to lean on them, and then finds lesions that are not there.
    """

    def __init__(
        self,
        network: DeepSupervision,
        inferer: Inferer,
        loss: nn.Module,
        auxiliary_loss: nn.Module,
        optimizer: torch.optim.Optimizer,
        lr_decay: Callable[[int, Schedule], float],
        mixed_precision: bool,
        max_gradient_norm: float | None,
        device: str | torch.device,
        freeze_batch_norm_at: float | None = None,
        distributed: bool = False,
        compiler: Compiler | None = None,
    ) -> None:
        self.processes, self.compiler = Processes(distributed, device), compiler or Compiler()
        self.device = self.processes.device
        self.network, self.inferer = network.to(self.device), inferer
        self.loss, self.auxiliary_loss = loss.to(self.device), auxiliary_loss.to(self.device)
        self.optimizer, self.lr_decay, self.max_gradient_norm = optimizer, lr_decay, max_gradient_norm
        self.precision = "auto" if mixed_precision else "float32"
        can_overflow = choose_precision(self.precision, self.device) == torch.float16
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=can_overflow)
        self.freeze_batch_norm_at, self._batch_norm_is_frozen = freeze_batch_norm_at, False
        self._initial_rates = [group["lr"] for group in optimizer.param_groups]
        use_fast_layout(self.network, self.device)
        if self.device.type == "cuda":
            use_tensor_cores(self.network)
        self._forward: nn.Module = self.network
        if self.scaler.is_enabled() and isinstance(optimizer, torch.optim.SGD):
            _start_momentum(optimizer)

    def join_processes(self) -> None:
        """From here on, all must take every step together."""
        self._forward = self.processes.wrap(self.network)

    def __call__(self, batch: Batch, sizes: dict[str, Tensor] | None = None) -> dict[str, Tensor]:
        """Gives the terms of the loss, which stay on the device. `sizes` gets the size of each one's gradient."""
        images, labels = batch["image"], batch["label"]
        self.network.train()
        if self._batch_norm_is_frozen:
            for module in self.network.modules():
                if isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d):
                    module.eval()
        with self.compiler.step_on(images):
            with computing_in(self.precision, self.device):
                outputs = self.inferer(images, partial(self.compiler.call, self._forward))
            total, terms = self.compiler.call(self._losses, outputs, labels, images)
            if sizes is not None:
                scores = _as_scores(outputs[0].detach()).requires_grad_()
                sizes |= gradient_sizes(loss_terms(self.loss, scores, labels, images), self._total, scores)
            self._descend(total)
        return terms

    def set_progress(self, steps_done: int, schedule: Schedule) -> None:
        """Move the learning rate, any ramp of the loss, and the state of batch norm."""
        if self.freeze_batch_norm_at is not None:
            self._batch_norm_is_frozen = steps_done > self.freeze_batch_norm_at * schedule.steps
        if callable(set_loss_progress := getattr(self.loss, "set_progress", None)):
            set_loss_progress(steps_done / schedule.steps)
        for group, rate in zip(self.optimizer.param_groups, self._initial_rates, strict=True):
            group["lr"] = rate * self.lr_decay(steps_done, schedule)

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).state_dict() for name in ("network", "optimizer", "scaler")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.optimizer.load_state_dict(state["optimizer"])
        for weight, moments in self.optimizer.state.items():  # A fused optimiser needs each in its weight's layout.
            for name, moment in moments.items():
                if isinstance(moment, Tensor) and moment.shape == weight.shape:
                    moments[name] = torch.empty_like(weight).copy_(moment)
        if state["scaler"]:  # Empty if the run began on a device that needs none.
            self.scaler.load_state_dict(state["scaler"])

    def _losses(self, outputs: list[Tensor], labels: Tensor, images: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        scores, *coarser = map(_as_scores, outputs)
        terms = loss_terms(self.loss, scores, labels, images)
        if coarser:
            terms["deep_supervision"] = self._coarse_loss(coarser, labels)
        return self._total(terms), {name: term.detach() for name, term in terms.items()}

    def _total(self, terms: dict[str, Tensor]) -> Tensor:
        total = getattr(self.loss, "total", None)
        return total(terms) if total is not None else torch.stack(list(terms.values())).sum()

    def _coarse_loss(self, coarser: list[Tensor], labels: Tensor) -> Tensor:
        """Each stage counts half as much as the one above it."""
        losses = [
            self.auxiliary_loss(scores, functional.interpolate(labels, scores.shape[2:], mode="nearest-exact"))
            / 2**level
            for level, scores in enumerate(coarser, start=1)
        ]
        return torch.stack(losses).sum()

    def _descend(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        self.scaler.scale(loss).backward()
        if self.max_gradient_norm:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.network.parameters(), self.max_gradient_norm)
        self.scaler.step(self.optimizer)
        self.scaler.update()


def _start_momentum(optimizer: torch.optim.SGD) -> None:
    """Fused SGD leaves it uninitialised if float16 overflows in the first step."""
    for group in optimizer.param_groups:
        if group["fused"] and group["momentum"]:
            for weight in group["params"]:
                optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)


def _as_scores(output: Tensor) -> Tensor:
    return output.to(torch.float32, memory_format=torch.contiguous_format)


def loss_terms(loss: Any, scores: Tensor, labels: Tensor, images: Tensor) -> dict[str, Tensor]:
    """A loss with a `terms` method is reported term by term, and any other as one."""
    given = (scores, labels, images) if getattr(loss, "reads_image", False) else (scores, labels)
    terms = loss.terms(*given) if hasattr(loss, "terms") else {"loss": loss(*given)}
    return {name: term.mean() for name, term in terms.items()}


def loss_columns(prefix: str, terms: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}_loss": sum(terms.values()), **{f"{prefix}_term_{name}": term for name, term in terms.items()}}
