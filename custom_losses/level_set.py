"""The level-set (LSF) loss as published."""

from torch import Tensor

from .probability import ProbabilityLoss


class LevelSetLoss(ProbabilityLoss):
    """LSF = Σ_c mean |(p_c − τ) − l_c|, for probabilities p and a one-hot label l.

    The sum runs over the foreground classes, and the mean over batch and voxels. The formula holds no distance, and
    its minimum is not 0: a perfect prediction costs τ a class, and in the background it is least at p = τ.

    Args:
        tau: the level τ that stands for the surface.
        reduction: "mean" as above; "sum" adds every voxel; "none" gives (B, classes, H, W[, D]).

    The other arguments are those of `monai.losses.DiceLoss`.
    """

    def __init__(
        self,
        include_background: bool = False,
        to_onehot_y: bool = False,
        sigmoid: bool = False,
        softmax: bool = False,
        reduction: str = "mean",
        tau: float = 0.5,
    ) -> None:
        super().__init__(include_background, to_onehot_y, sigmoid, softmax, reduction)
        self.tau = tau

    def compare(self, probability: Tensor, label: Tensor) -> Tensor:
        loss = self.reduce((probability - (label + self.tau)).abs())
        return loss * probability.shape[1] if self.reduction == "mean" else loss
