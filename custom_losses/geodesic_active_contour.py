"""The geodesic active contour (GAC) loss as published."""

from torch import Tensor
from torch.nn import functional

from .probability import ProbabilityLoss
from .sobel import PADDING_MODES, sobel_length, unit_step_response

EPSILON = 1e-8
LENGTH_SCALINGS = ("none", "range", "unit_step")


class GeodesicActiveContourLoss(ProbabilityLoss):
    """GAC = α · region + length, for probabilities p and a one-hot label l.

        length = mean sqrt(Sx(p)² + Sy(p)² + Sz(p)² + 1e-8)
        region = mean |p · (l − 1)²| + mean |(1 − p) · l²|

    S are unnormalised Sobel filters, and the means run over batch, channels and voxels. Despite its name, the loss
    does not read the image. The defaults follow the published algorithm.

    Args:
        reduction: "mean" as above; "sum" as in the published equations; "none" gives (B, C, H, W[, D]).
        alpha: the weight α of the region term.
        padding_mode: what the filters see past the edge: "zeros", which draws a false contour round the
            background channel, "replicate" or "reflect".
        length_scaling: what the length is divided by. "none"; "range", its max − min + 1e-8 over the batch, as in the
            published equations; or "unit_step", the filters' response to a sharp edge (4 in 2D, 16 in 3D). The last
            is close to the range of any sharp prediction, and unlike the range it does not vanish on a flat one.

    The other arguments are those of `monai.losses.DiceLoss`.
    """

    def __init__(
        self,
        include_background: bool = True,
        to_onehot_y: bool = False,
        sigmoid: bool = False,
        softmax: bool = False,
        reduction: str = "mean",
        alpha: float = 1.0,
        padding_mode: str = "zeros",
        length_scaling: str = "none",
    ) -> None:
        super().__init__(include_background, to_onehot_y, sigmoid, softmax, reduction)
        if padding_mode not in PADDING_MODES:
            raise ValueError(f"padding_mode must be one of {', '.join(PADDING_MODES)}, but is {padding_mode!r}")
        if length_scaling not in LENGTH_SCALINGS:
            raise ValueError(f"length_scaling must be one of {', '.join(LENGTH_SCALINGS)}, but is {length_scaling!r}")
        self.alpha = alpha
        self.padding_mode = padding_mode
        self.length_scaling = length_scaling

    def compare(self, probability: Tensor, label: Tensor) -> Tensor:
        if self.to_onehot_y and probability.shape[1] > 1:  # The same, where every label is 0 or 1.
            region = functional.l1_loss(probability, label, reduction="none")
        else:
            region = (probability * (label - 1).square()).abs() + ((1 - probability) * label.square()).abs()
        length = sobel_length(probability, self.padding_mode, EPSILON)
        return self.alpha * self.reduce(region) + self.reduce(length) / self._divisor(length)

    def _divisor(self, length: Tensor) -> Tensor | int:
        if self.length_scaling == "range":
            return length.max() - length.min() + EPSILON
        return unit_step_response(length.ndim - 2) if self.length_scaling == "unit_step" else 1
