"""Validation during training, on the network's grid."""

import copy
import math
import statistics
from collections.abc import Callable, Sequence
from contextlib import suppress

import torch
from monai.inferers import Inferer
from torch import Tensor, nn

from levelseg.data import PreparedCase
from levelseg.evaluation.dice import dice
from levelseg.labels import LabelScheme
from levelseg.training.processes import Processes
from levelseg.training.step import loss_columns, loss_terms


class Validator:
    """Gives the loss, its terms, and each class's hard and soft Dice, as means over the batches.

    Args:
        batch_size: for cases of one size, whose loss and Dice are then pooled, as in training.
        to_classes: from the network's scores to a logit for each class, where those differ.
    """

    def __init__(
        self,
        transform: Callable | None,
        inferer: Inferer,
        loss: nn.Module,
        label_scheme: LabelScheme,
        batch_size: int = 1,
        to_classes: Callable[[Tensor], Tensor] = lambda scores: scores,
    ) -> None:
        self.transform, self.inferer, self.loss, self.label_scheme = transform, inferer, loss, label_scheme
        self.batch_size, self.to_classes = batch_size, to_classes

    @torch.no_grad()
    def __call__(self, network: nn.Module, cases: Sequence[PreparedCase], processes: Processes) -> dict[str, float]:
        network.eval()
        number = math.ceil(len(cases) / self.batch_size)
        batches = [cases[first::number] for first in range(number)]  # Neighbours in the list are often of one kind.
        rows = processes.map(lambda batch: self._score(network, batch, processes.device), batches)
        return {column: statistics.fmean(row[column] for row in rows) for column in rows[0]}

    def _score(self, network: nn.Module, cases: Sequence[PreparedCase], device: torch.device) -> dict[str, float]:
        data = [self.transform(case.load()) if self.transform else case.load() for case in cases]
        image, label = (
            torch.stack([torch.as_tensor(each[key]).as_subclass(Tensor) for each in data]).to(device)
            for key in ("image", "label")
        )
        scores = self.inferer(image, network)
        with suppress(torch.OutOfMemoryError):  # A whole scan's loss needs several times the room of its scores.
            return self._measure(self.loss, scores.to(device).contiguous(), label, image)
        return self._measure(copy.deepcopy(self.loss).cpu(), scores.cpu().contiguous(), label.cpu(), image.cpu())

    def _measure(self, loss: nn.Module, scores: Tensor, label: Tensor, image: Tensor) -> dict[str, float]:
        terms = {name: term.item() for name, term in loss_terms(loss, scores, label.float(), image).items()}
        scores = self.to_classes(scores)
        probabilities, classes, truth = scores.softmax(1), scores.max(1).indices, label[:, 0]
        hard = self._dice_columns("val_dice", lambda value: classes == value, truth)
        soft = self._dice_columns("val_soft_dice", lambda value: probabilities[:, value], truth)
        return loss_columns("val", terms) | hard | soft

    def _dice_columns(self, prefix: str, predicted: Callable[[int], Tensor], truth: Tensor) -> dict[str, float]:
        """The mean leaves out the background, as published."""
        names = self.label_scheme.names
        scores = {f"{prefix}_{name}": dice(predicted(value), truth == value) for value, name in enumerate(names)}
        return scores | {f"{prefix}_mean": statistics.fmean(list(scores.values())[1:])}
