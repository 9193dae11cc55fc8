"""Setting the skip's threshold, once a run is trained."""

from collections.abc import Sequence

import torch
from torch import nn

from levelseg.data import PreparedCase
from levelseg.frames.skipping import SkippingInferer
from levelseg.networks import load_weights
from levelseg.runs import SKIP_KEY
from levelseg.terminal import count, say
from levelseg.training.run_folder import RunFolder
from levelseg.training.shortcut import Shortcut

# The lowest of so few says little about the next hundred.
LEAST_FRAMES = 10
# Frames of another patient or device can score lower than any that was seen.
MARGIN_LOGITS = 2
# A probability of 0.018. Above it the head is not sure, however well it did on the inner split.
HIGHEST_LOGIT = -4


class SkipThreshold(Shortcut):
    """It lies below every inner lesion frame that the full pass finds. With too few of those, nothing is skipped."""

    def __init__(self, inferer: SkippingInferer, wanted: bool) -> None:
        self.inferer, self.wanted = inferer, wanted

    def approve(self, run: RunFolder, network: nn.Module, cases: Sequence[PreparedCase], held_out: bool) -> None:
        if not self.wanted:
            return
        load_weights(network.eval(), run.weights)
        device, found = next(network.parameters()).device, []
        for case in (case.load() for case in cases if case.has_foreground):
            pixels, frame = self.inferer(torch.as_tensor(case["image"])[None].to(device), network)[0].cpu()
            found += [float(frame[0, 0])] * bool((pixels[torch.as_tensor(case["label"][0] > 0)] > 0).any())
        if len(found) < LEAST_FRAMES:
            say(f"Every frame will be decoded: the inner split has only {count(len(found), 'found lesion frame')}")
        else:
            run.update_record(**{SKIP_KEY: min(HIGHEST_LOGIT, min(found) - MARGIN_LOGITS)})
