"""Cross-entropy on MONAI's label layout."""

from torch import Tensor, nn

from .probability import full_precision


class CrossEntropyLoss(nn.CrossEntropyLoss):
    """torch's, with its options, for logits (B, C, ...) and a one-hot label or class indices (B, 1, ...)."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        is_one_hot = target.shape == input.shape and input.shape[1] > 1
        with full_precision(input) as input:
            return super().forward(input, target.to(input.dtype) if is_one_hot else target.squeeze(1).long())
