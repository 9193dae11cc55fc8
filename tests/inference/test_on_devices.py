"""Several devices, too little memory, and CUDA where there is any."""

import numpy as np
import pytest
import torch
from torch import nn

from levelseg import Segmenter
from levelseg.evaluation.dice import dice
from levelseg.imaging import Grid, resampling
from levelseg.imaging.resampling import resample
from levelseg.inference import WindowInferer
from levelseg.inference.replicas import Replica
from tests.helpers import levelseg, voxels


class Cramped(nn.Module):
    def __init__(self, room):
        super().__init__()
        self.room, self.batches = room, []

    def forward(self, windows):
        self.batches.append(len(windows))
        if len(windows) > self.room:
            raise torch.OutOfMemoryError
        return torch.cat([windows, -windows], 1)


def test_the_batch_is_halved_until_it_fits_and_stays_so():
    inferer, network, image = WindowInferer((8, 8, 8), 8, precision="float32"), Cramped(2), torch.randn(1, 1, 16, 16, 8)
    for _ in range(2):
        torch.testing.assert_close(inferer(image, network), torch.cat([image, -image], 1))
    assert network.batches == [8, 4, *[2, 2, 2, 2, 1] * 2]
    with pytest.raises(torch.OutOfMemoryError):
        inferer(image, Cramped(0))


def test_resampling_moves_to_the_cpu_when_the_device_is_full(monkeypatch):
    array = np.random.default_rng(0).random((12, 10, 8))
    grids = (source := Grid(array.shape, np.eye(4))), source.upright((1.6, 1.6, 3))
    expected, multiply = resample(array, *grids, "cubic"), resampling._multiply_along_axes

    def cramped(array, weights):
        if weights[0].is_meta:
            raise torch.OutOfMemoryError
        return multiply(array, weights)

    monkeypatch.setattr(resampling, "_multiply_along_axes", cramped)
    np.testing.assert_array_equal(resample(array, *grids, "cubic", device="meta"), expected)


def test_several_devices_share_a_folder_and_give_the_masks_of_one(run, data, tmp_path, monkeypatch):
    assert levelseg("segment", run, data, tmp_path / "one", "--device", "cpu") == 0
    networks, call = set(), Replica.__call__
    monkeypatch.setattr(Replica, "__call__", lambda self, image: networks.add(self.network) or call(self, image))
    assert levelseg("segment", run, data, tmp_path / "two", "--device", "cpu,cpu") == 0
    assert len(networks) == 2
    for case in data.iterdir():
        masks = (voxels(tmp_path / out / case.name / "imaging_seg.nii.gz") for out in ("one", "two"))
        np.testing.assert_array_equal(*masks)


@pytest.mark.gpu
def test_a_gpu_resamples_as_the_cpu_does():
    array = np.random.default_rng(0).integers(-1000, 1000, (60, 50, 40)).astype(np.int16)
    source = Grid(array.shape, np.eye(4))
    results = (resample(array, source, source.upright((1.6, 1.6, 3)), "cubic", device=name) for name in ("cuda", "cpu"))
    np.testing.assert_allclose(*results, atol=0.01)


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda", "cuda:all"])
def test_a_gpu_gives_nearly_the_masks_of_the_cpu(run, data, tmp_path, device):
    assert levelseg("segment", run, data, tmp_path, "--device", device, "--window_size", "[32, 32, 16]") == 0
    on_cpu = Segmenter.load(run, device="cpu", precision="float32", window_size=[32, 32, 16])
    for case in data.iterdir():
        found = voxels(tmp_path / case.name / "imaging_seg.nii.gz")
        assert dice(found > 0, on_cpu(case / "imaging.nii.gz").array > 0) > 0.98
