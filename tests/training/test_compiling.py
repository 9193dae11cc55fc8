import pytest
import torch

from levelseg.config.workflow import build
from levelseg.errors import UsageError
from levelseg.training import Compiler
from tests.helpers import CONFIGS, TINY

CUDA, CPU = torch.device("cuda"), torch.device("cpu")


@pytest.mark.parametrize(
    ("when", "device", "length", "expected"),
    [
        ("auto", CUDA, {"steps": 50000}, True),
        ("auto", CUDA, {"seconds": 3600}, True),
        ("auto", CUDA, {"steps": 100}, False),
        (True, CUDA, {"steps": 100}, True),
        (False, CUDA, {"steps": 50000}, False),
        (True, CPU, {"steps": 50000}, False),
    ],
)
def test_it_is_used_where_it_pays(when, device, length, expected):
    (compiler := Compiler(when)).plan(device, **length)
    assert compiler.is_on == expected


def test_another_word_is_refused():
    with pytest.raises(UsageError, match="compile"):
        Compiler("always")


def call(compiler, *size):
    with compiler.step_on(images := torch.ones(1, 1, *size)):
        return compiler.call(lambda each: each + torch.compiler.is_compiling(), images).mean().item()


def test_only_whole_patches_are_compiled(monkeypatch):
    compile = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **_: compile(function, backend="eager"))
    (compiler := Compiler(True, [4, 4])).plan(CUDA)
    assert (call(compiler, 4, 2), compiler.is_warm) == (1, False)
    assert (call(compiler, 4, 4), compiler.is_warm) == (2, True)
    assert not torch.backends.cudnn.benchmark


def test_training_goes_on_where_compiling_fails(monkeypatch, capsys):
    compile = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **_: compile(function, backend=lambda *_: 1 / 0))
    (compiler := Compiler(True, [4, 4])).plan(CUDA)
    assert [call(compiler, 4, 4) for _ in range(2)] == [1, 1]
    assert capsys.readouterr().out.count("without torch.compile") == 1


@pytest.mark.parametrize("loss", ["lsf_gac", "distance_edge"])
def test_the_recipes_losses_make_one_graph(loss):
    step = build([CONFIGS / "train.yaml", CONFIGS / "small.yaml", TINY], {"loss": loss}, "train#step")
    outputs, labels = (
        [torch.randn(2, 3, side, side, side) for side in (8, 4)],
        torch.randint(3, (2, 1, 8, 8, 8)).float(),
    )
    compiled = torch.compile(step._losses, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(outputs, labels, labels), step._losses(outputs, labels, labels))
