import torch
from torch.nn import functional

from levelseg.custom_losses import CrossEntropyLoss


def test_indices_and_one_hot_labels_give_torchs_value_in_any_precision():
    torch.manual_seed(0)
    logits, labels = torch.randn(2, 3, 48, 48, 48).half(), torch.randint(3, (2, 1, 48, 48, 48))
    expected = functional.cross_entropy(logits.float(), labels[:, 0])
    for target in (labels.float(), functional.one_hot(labels[:, 0]).movedim(-1, 1)):
        torch.testing.assert_close(CrossEntropyLoss()(logits, target), expected)
