import shutil
import subprocess
import sys

import nibabel as nib
import numpy as np
import pydicom
import SimpleITK

import levelseg as package
from levelseg import Segmenter
from levelseg.csv_files import read_csv, write_csv
from levelseg.imaging import read_labels
from tests.dicom.synthetic import write_series
from tests.helpers import REAL_CT, SCHEME, levelseg, needs_real_ct, train, voxels


def as_series(case, folder, **tags):
    scan = nib.as_closest_canonical(nib.load(case / "imaging.nii.gz"))
    return write_series(folder, np.asarray(scan.dataobj), scan.affine, **tags)


def rows(folder):
    return {row["input"]: row for row in read_csv(folder / "results.csv")}


def canonical(path):
    return np.asarray(nib.as_closest_canonical(nib.load(path)).dataobj)


def test_the_command_with_its_lean_start_reads_a_series_and_writes_a_seg(run, data, tmp_path):
    as_series(data / "case_00000", tmp_path / "a")
    subprocess.run([sys.executable, "-m", "levelseg", "segment", run, tmp_path / "a", tmp_path / "out"], check=True)
    assert pydicom.dcmread(tmp_path / "out" / "a_seg.dcm").pixel_array.any()


def test_a_series_gives_its_niftis_mask_and_only_the_seg_names_the_patient(run, data, tmp_path, capsys):
    as_series(data / "case_00000", tmp_path / "scans" / "a", PatientName="Secret^Name", PatientID="SecretId")
    assert levelseg("segment", run, tmp_path / "scans", tmp_path / "out") == 0
    assert levelseg("segment", run, tmp_path / "scans" / "a", tmp_path / "out", "--output_format", "nifti") == 0
    expected = run / "validation" / "case_00000_seg.nii.gz"
    np.testing.assert_array_equal(canonical(tmp_path / "out" / "a_seg.nii.gz"), canonical(expected))
    seg = tmp_path / "out" / "a_seg.dcm"
    np.testing.assert_array_equal(
        read_labels(seg, SCHEME, on=read_labels(expected, SCHEME).source).array, voxels(expected)
    )
    codes = [segment.SegmentedPropertyTypeCodeSequence[0].CodeValue for segment in pydicom.dcmread(seg).SegmentSequence]
    assert codes == ["64033007", "108369006"]
    assert levelseg("evaluate", seg, data / "case_00000", tmp_path / "scores") == 0

    assert [file for file in (tmp_path / "out").rglob("*") if file.is_file() and b"Secret" in file.read_bytes()] == [
        seg
    ]
    assert "Secret" not in str(capsys.readouterr()) + str(nib.load(tmp_path / "out" / "a_seg.nii.gz").header)


def test_each_volume_of_a_folder_is_segmented_apart_and_the_rest_is_listed(run, data, tmp_path):
    folder = tmp_path / "scans" / "study"
    folder.mkdir(parents=True)
    for number, tags in enumerate([{}, {}, {"Modality": "MR"}, {}], start=1):
        files = as_series(data / f"case_0000{number}", tmp_path / str(number), SeriesNumber=number, **tags)
        for file in files[:1] if number == 4 else files:
            shutil.move(file, folder / f"{number}_{file.stem}")
    for first_status in ("done", "skipped"):
        assert levelseg("segment", run, tmp_path / "scans", tmp_path / "out") == 1
        statuses = {name: row["status"] for name, row in rows(tmp_path / "out").items()}
        assert statuses == dict(
            zip([f"study/series_{n}" for n in range(1, 5)], [first_status] * 2 + ["failed", "ignored"], strict=True)
        )
    assert (tmp_path / "out" / "study" / "series_2_seg.dcm").exists()


def test_rows_follow_a_folder_that_gains_and_loses_a_series_and_notes_stay(run, data, tmp_path):
    def statuses():
        assert levelseg("segment", run, tmp_path / "scans", tmp_path / "out") == 0
        return {name: (row["status"], row.get("note")) for name, row in rows(tmp_path / "out").items()}

    as_series(data / "case_00000", folder := tmp_path / "scans" / "p", SeriesNumber=1)
    statuses()
    write_csv(tmp_path / "out" / "results.csv", [rows(tmp_path / "out")["p"] | {"note": "fine"}])
    added = as_series(data / "case_00001", tmp_path / "other", SeriesNumber=2)
    added = [file.rename(folder / f"2_{file.name}") for file in added]
    assert statuses() == {"p": ("stale", "fine"), "p/series_1": ("done", ""), "p/series_2": ("done", "")}
    for file in added:
        file.unlink()
    assert statuses() == {"p": ("skipped", "fine")}


def test_an_emptied_end_slice_does_not_shorten_the_scan(run, data, tmp_path):
    files = as_series(data / "case_00000", tmp_path / "a")
    files[-1].unlink()
    files[-1].with_name("IM0099").touch()
    assert levelseg("segment", run, tmp_path / "a", tmp_path / "out") == 1


def test_training_takes_series_with_label_maps_beside_them(data, tmp_path):
    as_series(data / "case_00000", tmp_path / "data" / "a")
    shutil.copy(data / "case_00000" / "segmentation.nii.gz", tmp_path / "data" / "a_seg.nii.gz")
    assert train(tmp_path / "data", tmp_path / "run", "--fold", "all") == 0
    assert Segmenter.load(tmp_path / "run")(data / "case_00000" / "imaging.nii.gz").is_training_case


def test_a_missing_extra_says_how_to_get_it(run, data, tmp_path, monkeypatch):
    as_series(data / "case_00000", tmp_path / "a")
    monkeypatch.setitem(sys.modules, "levelseg.dicom", None)
    monkeypatch.delattr(package, "dicom", raising=False)
    assert levelseg("segment", run, tmp_path / "a", tmp_path / "out") == 1
    assert 'pip install "levelseg[dicom]"' in rows(tmp_path / "out")["a"]["cause"]


@needs_real_ct
def test_the_real_series_gives_the_mask_of_an_independent_conversion(run, tmp_path):
    folder = REAL_CT / "dicom" / "kits_00000_arterial_5mm"
    SimpleITK.WriteImage(
        SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(folder)), tmp_path / "ct.nii"
    )
    segmenter = Segmenter.load(run)
    for scan, mask in ((folder, "direct.nii"), (tmp_path / "ct.nii", "converted.nii")):
        segmenter(scan).save(tmp_path / mask)
    assert canonical(tmp_path / "direct.nii").any()
    np.testing.assert_array_equal(canonical(tmp_path / "direct.nii"), canonical(tmp_path / "converted.nii"))
