"""The logarithm of the soft Jaccard index."""

from torch import Tensor

from .probability import ProbabilityLoss


class LogJaccardLoss(ProbabilityLoss):
    """−log((Σ p·l + smooth) / (Σ (p + l − p·l) + smooth)) for each class, with sums over the whole batch.

    With empty labels it is log(1 + Σ p / smooth), which is finite and pushes every probability down.

    Args:
        reduction: over the classes. "none" gives (classes,).

    The other arguments are those of `monai.losses.DiceLoss`.
    """

    def __init__(
        self,
        include_background: bool = True,
        to_onehot_y: bool = False,
        sigmoid: bool = False,
        softmax: bool = False,
        reduction: str = "mean",
        smooth: float = 1,
    ) -> None:
        super().__init__(include_background, to_onehot_y, sigmoid, softmax, reduction)
        self.smooth = smooth

    def compare(self, probability: Tensor, label: Tensor) -> Tensor:
        overlap, predicted, labelled = (
            each.flatten(2).sum((0, 2)) for each in (probability * label, probability, label)
        )
        return self.reduce((predicted + labelled - overlap + self.smooth).log() - (overlap + self.smooth).log())
