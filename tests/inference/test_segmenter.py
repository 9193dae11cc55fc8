import nibabel as nib
import numpy as np
import pytest
import torch
from monai.inferers import SlidingWindowInferer

from levelseg import Segmenter
from levelseg.errors import InputError
from levelseg.evaluation.dice import dice
from levelseg.inference import WindowInferer
from tests.helpers import bundle_command, levelseg, voxels


def test_the_three_ways_give_the_same_mask(run, data, tmp_path):
    config = run / "configs" / "inference.yaml"
    places = ["--bundle_root", run, "--dataset_dir", data, "--output_dir", tmp_path / "bundle"]
    assert bundle_command("run", "inference", "--config_file", config, *places).returncode == 0
    assert levelseg("segment", run, data, tmp_path / "command") == 0
    segmenter = Segmenter.load(run)
    for scan in data.glob("*/imaging.nii.gz"):
        mask = segmenter(scan)
        assert dice(mask.array > 0, voxels(scan.with_name("segmentation.nii.gz")) > 0) > 0.5
        np.testing.assert_array_equal(segmenter(nib.load(scan)), mask)
        for way in ("bundle", "command"):
            written = tmp_path / way / scan.parent.name / "imaging_seg.nii.gz"
            np.testing.assert_array_equal(voxels(written), mask.array, strict=True)
            np.testing.assert_array_equal(nib.load(written).affine, nib.load(scan).affine)


def test_sixteen_bits_give_nearly_the_mask_of_thirty_two(run, data):
    scan = data / "case_00000" / "imaging.nii.gz"
    fast, exact = (Segmenter.load(run, precision=name)(scan).array for name in ("bfloat16", "float32"))
    assert dice(fast > 0, exact > 0) > 0.99


def test_the_inferer_equals_monais_in_float32(run):
    network, image = Segmenter.load(run).network, torch.randn(1, 1, 40, 30, 10)
    with torch.no_grad():
        expected = SlidingWindowInferer((24, 24, 16), overlap=0.5, mode="gaussian", cval=-2)(image, network)
    ours = WindowInferer((24, 24, 16), cval=-2, precision="float32")(image, network)
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=0)


def test_bad_input_raises_our_own_error(run, tmp_path):
    with pytest.raises(InputError, match=r"absent\.nii: No such file"):
        Segmenter.load(run)(tmp_path / "absent.nii")
