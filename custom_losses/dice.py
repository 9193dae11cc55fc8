"""The soft Dice loss."""

from torch import Tensor

from .probability import ProbabilityLoss


class SoftDiceLoss(ProbabilityLoss):
    """1 − (2 Σ p·l + smooth) / (Σ p + Σ l + smooth) for each class, with probabilities p and a one-hot label l.

    It equals `monai.losses.DiceLoss`, which `torch.compile` cannot take whole. It has only these of its arguments.

    Args:
        batch: whether the sums run over the batch too.
        reduction: over classes and samples. "none" gives (B, classes), or (classes,) with `batch`.
    """

    def __init__(
        self,
        include_background: bool = True,
        to_onehot_y: bool = False,
        sigmoid: bool = False,
        softmax: bool = False,
        reduction: str = "mean",
        batch: bool = False,
        smooth: float = 1e-5,
    ) -> None:
        super().__init__(include_background, to_onehot_y, sigmoid, softmax, reduction)
        self.batch, self.smooth = batch, smooth

    def compare(self, probability: Tensor, label: Tensor) -> Tensor:
        sums = [each.flatten(2).sum(2) for each in (probability * label, probability, label)]
        overlap, predicted, labelled = (each.sum(0) for each in sums) if self.batch else sums
        return self.reduce(1 - (2 * overlap + self.smooth) / (predicted + labelled + self.smooth))
