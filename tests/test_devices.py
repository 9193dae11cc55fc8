import pytest
import torch

from levelseg.devices import choose_device, choose_devices, choose_precision
from levelseg.errors import UsageError


@pytest.mark.parametrize(("gpus", "mps", "expected"), [(1, True, "cuda"), (0, True, "mps"), (0, False, "cpu")])
def test_auto_takes_the_best_device(monkeypatch, gpus, mps, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert choose_device() == torch.device(expected)


def test_several_devices_are_listed_or_all_taken(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    assert [device.index for device in choose_devices("cuda:2, cuda:0")] == [2, 0]
    assert [device.index for device in choose_devices("cuda:all")] == [0, 1, 2]
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(UsageError, match="not available"):
        choose_devices("cuda:all")


@pytest.mark.parametrize("name", ["cuda:99", "gpu", "cpu:x", 0])
def test_a_device_that_is_not_there_is_refused(name):
    with pytest.raises(UsageError, match="device"):
        choose_device(name)


@pytest.mark.parametrize(("native", "expected"), [(True, torch.bfloat16), (False, torch.float32)])
def test_bfloat16_only_where_the_processor_has_it(monkeypatch, native, expected):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert choose_precision("auto", torch.device("cpu")) == expected
