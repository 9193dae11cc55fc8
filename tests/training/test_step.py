import torch

from levelseg.config.workflow import build
from tests.helpers import CONFIGS


def test_an_overflow_in_the_first_float16_step_leaves_no_momentum(monkeypatch):
    monkeypatch.setattr("levelseg.training.step.choose_precision", lambda *_: torch.float16)
    monkeypatch.setattr(torch, "empty_like", lambda like: torch.full_like(like, 7))
    settings = {"filters": [2] * 6, "device": "cpu", "mixed_precision": True}
    step = build([CONFIGS / "train.yaml", CONFIGS / "reference.yaml"], settings, "train#step")
    step._descend(1e38 * sum(weight.sum() for weight in step.network.parameters()))
    assert step.scaler.get_scale() < 2**16
    moments = [state["momentum_buffer"] for state in step.optimizer.state.values()]
    assert moments and not any(moment.any() for moment in moments)
