"""Validation during training, on the network's grid."""

import statistics
from collections.abc import Callable, Sequence

import torch
from monai.inferers import Inferer
from torch import Tensor, nn

from levelseg.data import PreparedCase
from levelseg.evaluation.dice import dice
from levelseg.labels import LabelScheme
from levelseg.training.processes import Processes
from levelseg.training.step import loss_columns, loss_terms


class Validator:
    """Gives the loss, its terms, and each class's hard and soft Dice, as means over the cases."""

    def __init__(
        self, transform: Callable | None, inferer: Inferer, loss: nn.Module, label_scheme: LabelScheme
    ) -> None:
        self.transform, self.inferer, self.loss, self.label_scheme = transform, inferer, loss, label_scheme

    @torch.no_grad()
    def __call__(self, network: nn.Module, cases: Sequence[PreparedCase], processes: Processes) -> dict[str, float]:
        network.eval()
        rows = processes.map(lambda case: self._score(network, case, processes.device), cases)
        return {column: statistics.fmean(row[column] for row in rows) for column in rows[0]}

    def _score(self, network: nn.Module, case: PreparedCase, device: torch.device) -> dict[str, float]:
        data = self.transform(case.load()) if self.transform else case.load()
        image, label = (torch.as_tensor(data[key]).as_subclass(Tensor)[None].to(device) for key in ("image", "label"))
        scores = self.inferer(image, network).to(device).contiguous()
        terms = {name: term.item() for name, term in loss_terms(self.loss, scores, label.float(), image).items()}
        probabilities, classes, truth = scores[0].softmax(0), scores[0].max(0).indices, label[0, 0]
        hard = self._dice_columns("val_dice", lambda value: classes == value, truth)
        soft = self._dice_columns("val_soft_dice", lambda value: probabilities[value], truth)
        return loss_columns("val", terms) | hard | soft

    def _dice_columns(self, prefix: str, predicted: Callable[[int], Tensor], truth: Tensor) -> dict[str, float]:
        """The mean leaves out the background, as published."""
        names = self.label_scheme.names
        scores = {f"{prefix}_{name}": dice(predicted(value), truth == value) for value, name in enumerate(names)}
        return scores | {f"{prefix}_mean": statistics.fmean(list(scores.values())[1:])}
