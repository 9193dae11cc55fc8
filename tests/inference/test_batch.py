import errno
import os
import shutil

import nibabel as nib
import numpy as np
import pytest

from levelseg.csv_files import read_csv, write_csv
from levelseg.data import Folder
from levelseg.files import exclusive
from levelseg.inference import Batch, outputs
from tests.helpers import levelseg, only_error, voxels, write


@pytest.fixture
def scans(data, tmp_path):
    (tmp_path / "scans").mkdir()
    for name, case in {"a.nii.gz": "case_00000", "b.nii.gz": "case_00001"}.items():
        shutil.copy(data / case / "imaging.nii.gz", tmp_path / "scans" / name)
    return tmp_path / "scans"


@pytest.fixture
def segment(run, scans, tmp_path):
    def call(*options, status=0, column="status"):
        assert levelseg("segment", run, scans, tmp_path / "out", *options) == status
        return {row["input"]: row[column] for row in read_csv(tmp_path / "out" / "results.csv")}

    return call


def test_one_bad_file_stops_no_other(segment, scans, tmp_path, capsys):
    (scans / "a.nii.gz").write_bytes((scans / "a.nii.gz").read_bytes()[:5000])
    assert segment(status=1) == {"a.nii.gz": "failed", "b.nii.gz": "done"}
    assert "a.nii.gz: failed, cannot be read" in capsys.readouterr().out
    assert sorted(path.name for path in (tmp_path / "out").glob("*.gz")) == ["b_seg.nii.gz"]


def test_a_second_run_does_only_what_is_missing_or_stale(segment, scans, data, tmp_path):
    volumes = segment(column="kidney_ml")
    assert float(volumes["a.nii.gz"]) == pytest.approx(
        (voxels(tmp_path / "out" / "a_seg.nii.gz") == 1).sum() * 0.15, abs=0.01
    )
    assert segment(column="kidney_ml") == volumes
    assert set(segment("--device", "cpu").values()) == {"skipped"}
    (tmp_path / "out" / "a_seg.nii.gz").unlink()
    assert segment() == {"a.nii.gz": "done", "b.nii.gz": "skipped"}
    shutil.copy(data / "case_00002" / "imaging.nii.gz", scans / "b.nii.gz")
    assert segment() == {"a.nii.gz": "skipped", "b.nii.gz": "done"}
    assert set(segment("--overlap", 0.1).values()) == {"done"}


def test_other_weights_make_masks_stale(segment, short_run, scans, tmp_path):
    assert levelseg("segment", short_run, scans, tmp_path / "out") == 0
    assert set(segment().values()) == {"done"}


def test_a_corrected_or_a_strangers_mask_is_kept(segment, tmp_path):
    stranger = write(tmp_path / "out" / "a_seg.nii.gz", np.ones((3, 3, 3), np.uint8))
    assert segment() == {"a.nii.gz": "kept", "b.nii.gz": "done"}
    corrected = write(tmp_path / "out" / "b_seg.nii.gz", np.ones((3, 3, 3), np.uint8))
    assert set(segment("--overlap", 0.1).values()) == {"kept"}
    assert voxels(stranger).all() and voxels(corrected).all()


def test_a_kill_between_receipt_and_mask_is_not_taken_for_a_correction(segment, monkeypatch):
    def kill(*_):
        raise KeyboardInterrupt

    segment()
    with monkeypatch.context() as patch:
        patch.setattr(outputs, "write_bytes", kill)
        segment("--spacing_mm", "[7, 7, 7]", status=130)
    assert set(segment("--spacing_mm", "[7, 7, 7]").values()) == {"done"}


def test_no_output_overwrites_another(run, segment, scans, data, tmp_path):
    nib.load(scans / "b.nii.gz").to_filename(scans / "a.nii")
    shutil.move(scans / "b.nii.gz", scans / "Zoë v1.2.NII.GZ")
    names = segment(column="output")
    assert names == {
        "a.nii": "a.nii_seg.nii.gz",
        "a.nii.gz": "a.nii.gz_seg.nii.gz",
        "Zoë v1.2.NII.GZ": "Zoë v1.2_seg.nii.gz",
    }
    assert levelseg("segment", run, data / "case_00000" / "imaging.nii.gz", tmp_path / "one") == 0
    assert levelseg("segment", run, data / "case_00001" / "imaging.nii.gz", tmp_path / "one") == 1
    np.testing.assert_array_equal(
        voxels(tmp_path / "one" / "imaging_seg.nii.gz"), voxels(tmp_path / "out" / names["a.nii.gz"])
    )


def test_masks_beside_their_scans_become_labels_only_once_corrected(run, scans):
    assert levelseg("segment", run, scans, scans) == levelseg("segment", run, scans, scans) == 0
    assert [row["input"] for row in read_csv(scans / "results.csv")] == ["a.nii.gz", "b.nii.gz"]
    write(scans / "b_seg.nii.gz", np.ones((3, 3, 3), np.uint8))
    assert [case.name for case in Folder(scans).pair().cases] == ["b"]


def test_a_training_case_is_marked(segment):
    assert segment(column="training_case") == {"a.nii.gz": "False", "b.nii.gz": "True"}


def test_a_strangers_results_file_is_not_replaced(run, scans, capsys):
    (scans / "results.csv").write_text("patient,outcome\n")
    assert levelseg("segment", run, scans, scans) == 2
    assert "results.csv: is not as levelseg wrote it" in only_error(capsys)


def test_a_doubtful_result_is_flagged_in_the_table_and_on_the_terminal(segment, scans, data, capsys):
    scan = nib.as_closest_canonical(nib.load(scans / "a.nii.gz"))
    label = nib.as_closest_canonical(nib.load(data / "case_00000" / "segmentation.nii.gz"))
    middle = int(np.nonzero(label.get_fdata())[2].mean())
    scan.slicer[:, :, :middle].to_filename(scans / "cut.nii")
    write(scans / "fat.nii", np.minimum(scan.get_fdata(), -90), scan.affine)
    for _ in ("segmented", "skipped"):
        flags = segment(column="flags")
        assert (flags["b.nii.gz"], flags["fat.nii"], "cut_by_edge" in flags["cut.nii"]) == ("", "empty", True)
        assert "REVIEW (empty): nothing was found" in capsys.readouterr().out


def test_a_label_map_under_any_name_is_ignored(segment, scans, data):
    shutil.copy(data / "case_00000" / "segmentation.nii.gz", scans / "a_by_resident.nii.gz")
    assert segment()["a_by_resident.nii.gz"] == "ignored"


def test_a_list_is_segmented_and_scored(run, data, tmp_path):
    rows = (
        f"{data}/{case}/imaging.nii.gz;{data}/{case}/segmentation.nii.gz\n" for case in ("case_00000", "case_00005")
    )
    (tmp_path / "list.csv").write_text("image;label\n" + "".join(rows))
    assert levelseg("segment", run, tmp_path / "list.csv", tmp_path / "out", "--output_format", "nrrd") == 0
    assert (tmp_path / "out" / "case_00005" / "imaging_seg.nrrd").exists()
    assert levelseg("evaluate", tmp_path / "out", tmp_path / "list.csv", tmp_path / "scores") == 0
    assert read_csv(tmp_path / "scores" / "cases.csv") == read_csv(run / "validation" / "cases.csv")


def test_a_full_disk_stops_the_batch_and_the_same_command_goes_on(run, segment, scans, tmp_path, monkeypatch, capsys):
    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", refuse)
        assert levelseg("segment", run, scans, tmp_path / "out") == 1
    assert "No space left on device" in only_error(capsys)
    assert [path.name for path in (tmp_path / "out").rglob("*.*") if path.is_file()] == []
    (tmp_path / "out" / ".partial-left-by-a-kill.gz").touch()
    assert set(segment().values()) == {"done"}
    assert not list((tmp_path / "out").rglob(".partial*"))


def test_a_scan_that_is_named_like_a_label_map_is_segmented(segment, scans):
    (scans / "b.nii.gz").rename(scans / "smith_GT.nii.gz")
    assert segment() == {"a.nii.gz": "done", "smith_GT.nii.gz": "done"}


def test_a_column_of_the_users_notes_survives(segment, tmp_path):
    segment()
    table = tmp_path / "out" / "results.csv"
    write_csv(table, [row | {"reviewed": "fine"} for row in read_csv(table)])
    assert set(segment("--overlap", 0.1, column="reviewed").values()) == {"fine"}


def test_a_renamed_scan_counts_once_and_one_that_was_moved_away_still_counts(segment, scans, tmp_path):
    segment()
    (scans / "a.nii.gz").rename(scans / "c.nii.gz")
    (scans / "b.nii.gz").unlink()
    assert segment() == {"b.nii.gz": "done", "c.nii.gz": "done"}
    write_csv(table := tmp_path / "out" / "results.csv", [row | {"note": row["input"][0]} for row in read_csv(table)])
    (scans / "c.nii.gz").rename(scans / "d.nii.gz")
    assert segment() == {"b.nii.gz": "done", "c.nii.gz": "stale", "d.nii.gz": "done"}
    assert [(bool(row["kidney_ml"]), row["note"]) for row in read_csv(table)] == [(True, "b"), (False, "c"), (True, "")]


def test_two_copies_of_a_scan_keep_their_rows_in_two_shards(segment, scans):
    shutil.copy(scans / "a.nii.gz", scans / "b.nii.gz")
    segment("--shard", "0/2")
    assert segment("--shard", "1/2") == {"a.nii.gz": "done", "b.nii.gz": "done"}


def test_a_name_that_is_not_utf_8_has_one_row_and_a_table_that_is_not_is_refused(run, segment, scans, tmp_path, capsys):
    (scans / "a.nii.gz").rename(scans / (name := os.fsdecode(b"M\xfcller.nii.gz")))
    for status in ("done", "skipped"):
        assert segment() == {name: status, "b.nii.gz": status}
    table = tmp_path / "out" / "results.csv"
    assert len(table.read_text("utf-8").splitlines()) == 3
    table.write_bytes(table.read_bytes().replace(b"skipped", "größer".encode("cp1252")))
    assert levelseg("segment", run, scans, tmp_path / "out") == 1
    assert "results.csv: is not UTF-8" in only_error(capsys)


def test_a_scan_that_cannot_be_read_by_its_name_fails_and_does_not_vanish(segment, scans):
    (scans / "a.nii.gz").rename(scans / "a.nii (1).gz")
    assert segment(status=1) == {"a.nii (1).gz": "failed", "b.nii.gz": "done"}
    (scans / "a.nii (1).gz").rename(scans / "a.nii.gz")
    assert segment() == {"a.nii.gz": "done", "b.nii.gz": "skipped"}


def test_two_models_masks_are_scored_together_only_when_that_is_meant(run, short_run, data, tmp_path, capsys):
    out = tmp_path / "out"
    assert levelseg("segment", run, data, out) == 0
    assert levelseg("segment", short_run, data, out, "--shard", "0/6") == 0
    assert levelseg("evaluate", out, data, tmp_path / "scores") == 1
    assert "come from different models" in only_error(capsys)
    assert levelseg("evaluate", out, data, tmp_path / "scores", "--several_models") == 0


def test_shards_share_a_folder_and_its_table(segment):
    assert segment("--shard", "1/3") == {"b.nii.gz": "done"}
    assert segment("--shard", "2/3") == {"b.nii.gz": "done"}
    assert segment("--shard", "0/3") == {"a.nii.gz": "done", "b.nii.gz": "done"}
    assert segment("--shard", "3/3", status=2) == {"a.nii.gz": "done", "b.nii.gz": "done"}
    assert set(segment().values()) == {"skipped"}


def test_a_call_for_the_whole_folder_leaves_a_running_shard_alone(run, data, tmp_path, capsys):
    with exclusive(tmp_path, ".levelseg/lock1"):
        (growing := tmp_path / ".partial-1.gz").touch()
        assert levelseg("segment", run, data, tmp_path) == 2
    assert growing.exists() and "another process" in capsys.readouterr().err


def test_reading_and_writing_beside_the_network_changes_no_mask(run, data, tmp_path, monkeypatch):
    for threads in (1, 3):
        monkeypatch.setattr(Batch, "_threads", lambda _, threads=threads: threads)
        assert levelseg("segment", run, data, tmp_path / str(threads)) == 0
    masks = [[mask.read_bytes() for mask in sorted((tmp_path / name).glob("*/*.gz"))] for name in "13"]
    assert len(masks[0]) == 6 and masks[0] == masks[1]
