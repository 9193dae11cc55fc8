"""Measurements, uncertainty and the maps beside a mask."""

import shutil

import nibabel as nib
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from levelseg import Segmenter
from levelseg.csv_files import read_csv, write_csv
from levelseg.imaging import Grid
from levelseg.inference import outputs
from levelseg.inference.maps import distance_steps
from levelseg.inference.uncertainty import uncertainty_score
from levelseg.receipts import read_receipt
from tests.helpers import levelseg, only_error, voxels


@pytest.fixture
def scan(data, tmp_path):
    (tmp_path / "scans").mkdir()
    return shutil.copy(data / "case_00001" / "imaging.nii.gz", tmp_path / "scans" / "a.nii.gz")


def test_the_tables_measure_the_masks(run, data, tmp_path):
    assert levelseg("segment", run, data, tmp_path) == 0
    rows, lesions = read_csv(tmp_path / "results.csv"), read_csv(tmp_path / "lesions.csv")
    assert lesions
    for row in rows:
        own, mask = [each for each in lesions if each["input"] == row["input"]], voxels(tmp_path / row["output"])
        sides_ml = float(row["kidney_left_ml"]) + float(row["kidney_right_ml"])
        assert sides_ml == pytest.approx(0.15 * np.count_nonzero(mask == 1), abs=0.02)
        assert sum(float(each["volume_ml"]) for each in own) == pytest.approx(float(row["tumour_ml"]), abs=0.1)
        assert int(row["tumour_lesions"]) == len(own) == ndimage.label(mask == 2, np.ones((3, 3, 3)))[1]
        assert 0 < float(row["uncertainty"]) < 1

    write_csv(tmp_path / "lesions.csv", noted := [each | {"note": each["input"]} for each in lesions])
    assert levelseg("segment", run, data, tmp_path) == 0
    assert read_csv(tmp_path / "lesions.csv") == noted
    (tmp_path / noted[0]["input"]).with_name("imaging_seg.nii.gz").write_text("corrected")
    assert levelseg("segment", run, data, tmp_path) == 0
    assert read_csv(tmp_path / "lesions.csv")[0] == noted[0] | {"stale": "yes"}


@pytest.mark.parametrize("name", ["lesions.csv", "report.html"])
def test_someone_elses_table_or_page_is_not_replaced(run, scan, tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert levelseg("segment", run, scan, tmp_path) == 2
    assert name in only_error(capsys) and (tmp_path / name).read_text() == "mine"


def test_the_distance_and_uncertainty_maps_are_right_and_are_no_scans(run, scan):
    for _ in range(2):
        assert levelseg("segment", run, scan.parent, scan.parent, "--distances", "--uncertainty") == 0
    assert [row["status"] for row in read_csv(scan.with_name("results.csv"))] == ["skipped"]
    assert not list(scan.parent.glob("*probability*"))
    mask, image = (
        Segmenter.load(run)(scan, probabilities=True),
        nib.load(scan.with_name("a_seg_distance_kidney.nii.gz")),
    )
    inside, outside = (ndimage.distance_transform_edt((mask.array == 1) == side, (5, 5, 6)) for side in (True, False))
    np.testing.assert_allclose(image.get_fdata(), np.clip(inside - outside, -15, 15), atol=0.07)
    np.testing.assert_array_equal(image.get_fdata(), mask.distance_mm("kidney"))
    kidney, tumour = mask.probability("kidney"), mask.probability("tumour")
    entropy = stats.entropy([(1 - kidney - tumour).clip(0), kidney, tumour], base=3)
    np.testing.assert_allclose(nib.load(scan.with_name("a_seg_uncertainty.nii.gz")).get_fdata(), entropy, atol=0.01)
    assert mask.uncertainty_map().max() > 0.5


def test_asking_for_another_map_keeps_those_that_are_current(run, scan, tmp_path):
    for option in ("--probabilities", "--distances"):
        assert levelseg("segment", run, scan, tmp_path / "out", option) == 0
    assert len(list((tmp_path / "out").glob("a_seg_*"))) == 4


@given(st.integers(0, 99), st.floats(0.02, 0.98))
def test_distances_taken_part_by_part_are_those_of_the_whole(seed, share):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(30, 9, 12)), 1)
    inside, spacing_mm = field > np.quantile(field, share), (4, 2, 3)
    within, without = (ndimage.distance_transform_edt(side, spacing_mm) for side in (inside, ~inside))
    steps = distance_steps(inside, Grid(inside.shape, np.diag([*spacing_mm, 1])))
    np.testing.assert_allclose(steps / 8 - 16, np.clip(within - without, -15, 15), atol=0.07)


def test_the_score_is_the_dice_that_the_model_expects_to_lose():
    def score(kidney, tumour):
        probabilities = torch.tensor([0.998, 0.001, 0.001]).view(3, 1, 1, 1).repeat(1, 30, 10, 10)
        probabilities[:, :10], probabilities[:, 10:12] = (
            torch.tensor(each).view(3, 1, 1, 1) for each in (kidney, tumour)
        )
        return uncertainty_score(probabilities.log(), voxel_ml=1)

    background, kidney, tumour = np.eye(3) * 0.9997 + 0.0001
    assert score(kidney, tumour) < 0.001 and score(background, background) == 0
    assert score(kidney, [0.3999, 0.0001, 0.6]) == pytest.approx((1 - 1.2 / 1.6) / 2, abs=0.002)


def test_pictures_can_be_left_out_and_added_later(run, scan, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(outputs, "illustrate", None)
        assert levelseg("segment", run, scan, tmp_path / "out", "--pictures", "false") == 0
    assert b"data:image" not in (tmp_path / "out" / "report.html").read_bytes()
    assert levelseg("segment", run, scan, tmp_path / "out") == 0
    assert b"data:image" in (tmp_path / "out" / "report.html").read_bytes()
    assert levelseg("segment", run, scan, tmp_path / "out", "--pictures", "false") == 0
    assert not any(b"data:image" in file.read_bytes() for file in (tmp_path / "out").rglob("*.*") if file.is_file())
    assert not read_receipt(next((run / "validation").glob("*_seg.nii.gz"))).pictures
