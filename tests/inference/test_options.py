"""Ensembles and probability maps."""

import shutil

import nibabel as nib
import numpy as np
import pytest
import yaml

from levelseg import Segmenter
from levelseg.config.bundles import read_config
from levelseg.csv_files import read_csv
from levelseg.errors import UsageError
from levelseg.evaluation.dice import dice
from tests.helpers import bundle_command, levelseg, only_error, train, voxels


@pytest.fixture
def scan(data):
    return data / "case_00000" / "imaging.nii.gz"


def edited(run, folder, **settings):
    config = shutil.copytree(run, folder) / "configs" / "inference.yaml"
    config.write_text(yaml.safe_dump(read_config(config) | settings))
    return folder


def status(out):
    (row,) = read_csv(out / "results.csv")
    return row["status"]


def test_probability_maps_agree_with_the_mask_and_read_from_0_to_1(run, scan, tmp_path):
    assert levelseg("segment", run, scan, tmp_path, "--probabilities") == 0
    files = [nib.load(tmp_path / f"imaging_seg_probability_{label}.nii.gz") for label in ("kidney", "tumour")]
    kidney, tumour = (file.get_fdata() for file in files)
    every = np.stack([1 - kidney - tumour, kidney, tumour])
    mask = voxels(tmp_path / "imaging_seg.nii.gz")
    assert (np.take_along_axis(every, mask[None].astype(int), 0)[0] >= every.max(0) - 2 / 255).all()
    assert mask.any() and 0.9 < kidney.max() <= 1 + 1e-6 and len(np.unique(kidney)) > 50
    np.testing.assert_array_equal(files[0].affine, nib.load(scan).affine)
    np.testing.assert_allclose(Segmenter.load(run)(scan, probabilities=True).probability("kidney"), kidney, atol=1e-6)


def test_probability_maps_equal_the_softmax_of_the_scores(run, scan):
    segmenter = Segmenter.load(run, spacing_mm=[5, 5, 6], precision="float32")  # The phantom's own grid.
    data = segmenter.preprocessing({"image": scan})
    expected = segmenter.inferer(data["image"][None], segmenter.network)[0].softmax(0)[1].numpy()
    mask = segmenter(scan, probabilities=True)
    found = nib.as_closest_canonical(nib.Nifti1Image(mask.probability("kidney"), mask.affine)).get_fdata()
    np.testing.assert_allclose(found, expected, atol=0.51 / 255)
    with pytest.raises(UsageError, match="without probabilities"):
        segmenter(scan).probability("kidney")


def test_probability_maps_are_never_stale_nor_taken_for_scans(run, scan, tmp_path):
    out = tmp_path / "out"
    calls = [[], ["--probabilities"], ["--probabilities"], [], ["--overlap", 0.1]]
    results = [(levelseg("segment", run, scan, out, *call), status(out), len(list(out.glob("*.gz")))) for call in calls]
    assert results == [(0, "done", 1), (0, "done", 3), (0, "skipped", 3), (0, "skipped", 3), (0, "done", 1)]
    shutil.copy(scan, out)
    assert levelseg("segment", run, scan, out, "--probabilities") == 0
    assert levelseg("segment", run, out, tmp_path / "again") == 0
    assert status(tmp_path / "again") == "done"


def test_a_strangers_file_is_not_replaced_by_a_map(run, scan, tmp_path):
    (stranger := tmp_path / "imaging_seg_probability_tumour.nii.gz").write_text("mine")
    assert levelseg("segment", run, scan, tmp_path, "--probabilities") == 1
    assert stranger.read_text() == "mine"


def test_an_edited_map_is_never_lost(run, scan, tmp_path):
    assert levelseg("segment", run, scan, tmp_path, "--probabilities") == 0
    (edit := tmp_path / "imaging_seg_probability_tumour.nii.gz").write_text("mine")
    assert levelseg("segment", run, scan, tmp_path, "--probabilities", "--overlap", 0.1) == 1
    assert levelseg("segment", run, scan, tmp_path, "--overlap", 0.1) == 0
    assert list(tmp_path.glob("*probability*")) == [edit] and edit.read_text() == "mine"


def test_masks_in_two_formats_have_maps_of_their_own(run, scan, tmp_path):
    for output_format in ("nifti", "nrrd"):
        assert levelseg("segment", run, scan, tmp_path, "--probabilities", "--output_format", output_format) == 0
    assert len(list(tmp_path.glob("imaging_seg_probability_*.nii.gz"))) == 4


def test_a_window_that_the_network_cannot_take_is_a_wrong_call(run, scan, tmp_path, capsys):
    assert levelseg("segment", run, scan, tmp_path, "--window_size", "[33, 32, 32]") == 2
    assert "must be a multiple of size_multiple" in only_error(capsys)


def test_an_ensemble_averages_its_members_probabilities(run, short_run, scan):
    def kidney(folder, **settings):
        segmenter = Segmenter.load(folder, spacing_mm=[5, 5, 6], mirror_axes=[0], **settings)
        return segmenter(scan, probabilities=True).probability("kidney")

    one, other = kidney(run), kidney(short_run)
    assert np.abs(one - other).max() > 0.5
    np.testing.assert_allclose(kidney(run, ensemble=[short_run]), (one + other) / 2, atol=1.1 / 255)


def test_members_keep_their_own_spacing(run, scan, tmp_path):
    finer = edited(run, tmp_path / "finer", spacing_mm=[5.5, 5.5, 5])
    alone, together = (Segmenter.load(run, ensemble=members)(scan).array > 0 for members in ([], [finer]))
    assert 0.8 < dice(alone, together) < 1


def test_an_ensemble_is_the_same_by_either_command_and_goes_stale_with_a_member(run, short_run, scan, tmp_path):
    member, out = shutil.copytree(run, tmp_path / "fold #1"), tmp_path / "out"
    assert levelseg("segment", short_run, scan, out, "--ensemble", member, run) == 0
    places = ["--dataset_dir", scan, "--output_dir", tmp_path / "bundle", "--ensemble", repr([str(member), str(run)])]
    config = short_run / "configs" / "inference.yaml"
    assert bundle_command("run", "inference", "--config_file", config, *places).returncode == 0
    assert voxels(out / "imaging_seg.nii.gz").any()
    np.testing.assert_array_equal(*(voxels(each / "imaging_seg.nii.gz") for each in (out, tmp_path / "bundle")))
    shutil.copyfile(short_run / "models" / "model.pt", member / "models" / "model.pt")
    assert levelseg("segment", short_run, scan, out, "--ensemble", member, run) == 0
    assert status(out) == "done"


def test_an_ensemble_goes_stale_with_a_members_settings(run, short_run, scan, tmp_path):
    statuses = []
    for overlap in (0.2, 0.2, 0.1):
        shutil.rmtree(tmp_path / "member", ignore_errors=True)
        member = edited(run, tmp_path / "member", overlap=overlap)
        assert levelseg("segment", short_run, scan, tmp_path / "out", "--ensemble", member) == 0
        statuses.append(status(tmp_path / "out"))
    assert statuses == ["done", "skipped", "done"]


def test_a_scan_that_any_member_was_trained_on_is_marked(run, data, scan, tmp_path):
    assert train(data, tmp_path / "other", "--fold", 1) == 0
    assert [Segmenter.load(run, ensemble=each)(scan).is_training_case for each in ([], [tmp_path / "other"])] == [0, 1]


def test_members_must_have_the_same_labels(run, scan, tmp_path, capsys):
    other = edited(run, tmp_path / "other", labels={"background": 0, "tumour": 1, "kidney": 2})
    assert levelseg("segment", run, scan, tmp_path / "out", "--ensemble", other) == 2
    assert "must have the labels background, kidney, tumour" in only_error(capsys)
