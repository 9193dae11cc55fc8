"""Cross-entropy on MONAI's label layout."""

from torch import Tensor, nn


class CrossEntropyLoss(nn.CrossEntropyLoss):
    """torch's cross-entropy, for logits (B, C, ...) and class indices (B, 1, ...) of any number type."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return super().forward(input, target.squeeze(1).long())
