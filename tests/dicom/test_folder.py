import logging
import shutil
import warnings

import numpy as np
import pytest
from pydicom import uid
from pydicom.fileset import FileSet

from levelseg.dicom import Survey, survey
from tests.dicom.checks import AFFINES, CT, MASK, assert_same_in_patient, only_refusal, only_volume, survey_of
from tests.dicom.synthetic import ABSENT, AXIAL, BLANK_UIDS, IDENTITY, edit, write_series
from tests.helpers import SCHEME

ONE_SERIES = {"SeriesInstanceUID": "1.2.3.4"}
NOWHERE = {"ImagePositionPatient": ABSENT, "ImageOrientationPatient": ABSENT}


def moved(slices):
    return AXIAL @ np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, slices], [0, 0, 0, 1]])


def causes(left_out):
    return {one.name: one.cause for one in left_out}


def test_no_files_give_nothing():
    assert survey([]) == Survey()


def test_a_whole_study_is_sorted(tmp_path):
    def write(number, array=CT, **options):
        return write_series(tmp_path, array, prefix=f"{number}_", SeriesNumber=number, **options)

    write(2)
    (tmp_path / "seg").write_bytes(only_volume(tmp_path).encode_dicom_seg(MASK, SCHEME))
    write(1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    write(3, CT + 1, affine_ras=AFFINES["coronal"])
    write(4, Modality="MR", SOPClassUID=uid.MRImageStorage)
    write(5, SOPClassUID=uid.SecondaryCaptureImageStorage)
    write(6, CT[..., :1], SOPClassUID=uid.XRayRadiationDoseSRStorage, Modality="SR", PixelData=ABSENT, Rows=ABSENT)
    write(7, CT[..., :1])
    write(8, ImageType=["DERIVED", "SECONDARY", "OTHER"], **NOWHERE)
    write(9, CT[..., :1], SOPClassUID="1.3.12.2.1107.5.9.1", PixelData=ABSENT, Rows=ABSENT)
    FileSet().write(tmp_path)
    found = survey_of(tmp_path)
    assert sorted(one.name for one in found.volumes) == ["series_2", "series_3"]
    assert [one.path.name for one in found.segmentations] == ["seg"]
    assert causes(found.refused) == {"series_4": "must be CT, but its modality is MR"}
    words = {1: "scout", 5: "secondary capture", 6: "Dose SR", 7: "single image", 8: "no place", 9: "private"}
    words = {f"series_{number}": word for number, word in words.items()} | {"unnumbered": "DICOMDIR"}
    assert causes(found.passed_over).keys() == words.keys()
    assert all(words[one.name] in one.cause for one in found.passed_over)
    listed = [path for group in vars(found).values() for one in group for path in one.files]
    assert sorted(listed) == sorted(tmp_path.iterdir())


@pytest.mark.parametrize("uids", [ONE_SERIES, BLANK_UIDS])
@pytest.mark.parametrize(
    "second",
    [
        {"AcquisitionNumber": 2},
        {"AcquisitionNumber": 2, "affine_ras": moved(2)},
        {"AcquisitionNumber": 2, "affine_ras": moved(0.5)},
        {"TemporalPositionIdentifier": 2},
        {"ConvolutionKernel": "B70f"},
        {"InstanceNumber": lambda index: index + 7},
        {"affine_ras": AFFINES["coronal"]},
        {"affine_ras": AXIAL @ np.diag([2, 2, 1, 1])},
    ],
)
def test_two_scans_in_one_series_are_split(tmp_path, uids, second):
    scans = [write_series(tmp_path, CT, prefix="a", **uids), write_series(tmp_path, CT, prefix="b", **uids, **second)]
    found = survey_of(tmp_path)
    assert sorted(one.files for one in found.volumes) == scans
    assert [one.name for one in found.volumes] == ["series_3", "series_3_2"]


def test_blank_uids_are_told_apart_by_series_number(tmp_path):
    for number in (2, 5):
        write_series(tmp_path, CT + number, prefix=str(number), SeriesNumber=number, **BLANK_UIDS)
    firsts = {one.name: one.read()[0, 0, 0] - CT[0, 0, 0] for one in survey_of(tmp_path).volumes}
    assert firsts == {"series_2": 2, "series_5": 5}


@pytest.mark.parametrize("prefixes", ["ab", "ba"])
def test_names_do_not_depend_on_file_names(tmp_path, prefixes):
    for number, prefix in enumerate(prefixes):
        write_series(tmp_path, CT * 0 + number, prefix=prefix, AcquisitionNumber=number, **ONE_SERIES)
    assert {one.name: one.read().max() for one in survey_of(tmp_path).volumes} == {"series_3": 0, "series_3_2": 1}


@pytest.mark.parametrize("uids", [ONE_SERIES, BLANK_UIDS])
@pytest.mark.parametrize("slab", [1, 2, 3])
def test_step_and_shoot_is_one_volume(tmp_path, uids, slab):
    write_series(tmp_path, CT, AcquisitionNumber=lambda index: index // slab, **uids)
    assert_same_in_patient(only_volume(tmp_path), CT, AXIAL)


@pytest.mark.parametrize(("slices", "first", "lengths"), [(2, 1, [6, 2]), (1, 2, [6]), (4, 5, [])])
def test_a_volume_of_two_acquisitions_is_told_from_a_third_unless_that_goes_on_from_it(
    tmp_path, slices, first, lengths
):
    write_series(tmp_path, CT, prefix="a", AcquisitionNumber=lambda index: index // 3, **ONE_SERIES)
    write_series(tmp_path, CT[..., :slices], moved(first), prefix="b", AcquisitionNumber=2, **ONE_SERIES)
    found = survey_of(tmp_path)
    assert ([len(one.files) for one in found.volumes], bool(found.refused)) == (lengths, not lengths)


def test_an_intensity_projection_is_passed_over(tmp_path):
    write_series(tmp_path, CT, ImageType=["DERIVED", "SECONDARY", "AXIAL", "MIP"])
    assert "projection" in survey_of(tmp_path).passed_over[0].cause


def test_copies_are_passed_over(tmp_path):
    files = write_series(tmp_path, CT)
    copy = shutil.copy(files[2], tmp_path / "IM0002 (1).dcm")
    found = survey_of(tmp_path)
    assert found.volumes[0].files == files and found.passed_over[0].files == [copy]


def test_repeated_positions_are_refused(tmp_path):
    write_series(tmp_path, CT, prefix="a", **BLANK_UIDS)
    write_series(tmp_path, CT + 1, prefix="b", **BLANK_UIDS)
    assert "6 of its 12 repeat one" in only_refusal(tmp_path).cause


@pytest.mark.parametrize(("count", "missing"), [(4, 1), (6, 3), (60, 1), (60, 30)])
def test_a_missing_slice_is_refused(tmp_path, count, missing):
    write_series(tmp_path, np.tile(CT, 10)[..., :count])[missing].unlink()
    assert "evenly spaced slices, but they lie 2.5 to 5 mm apart" in only_refusal(tmp_path).cause


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"ImagePositionPatient": [-30, -40, -86]}, "2.5 to 4 mm apart"),
        ({"ImagePositionPatient": [-25, -40, -87.5]}, "to the side"),
        ({"ImagePositionPatient": ABSENT}, "3 numbers in ImagePositionPatient, but has 0"),
        ({"ImageOrientationPatient": [0] * 6}, "perpendicular unit vectors"),
        ({"PixelSpacing": [0, 0]}, "positive PixelSpacing"),
        ({"RescaleSlope": 0}, "RescaleSlope other than 0"),
        ({"NumberOfFrames": 4}, "each of its 4 frames"),
        ({"SeriesInstanceUID": "1.2.99"}, "where the next slice would"),
        ({"Rows": 999}, "where the next slice would"),
        ({"PixelData": ABSENT}, "without all its pixels"),
    ],
)
def test_a_wrong_last_slice_refuses_the_series(tmp_path, tags, cause):
    files = write_series(tmp_path, CT)
    edit(files[-1], **tags)
    refusal = only_refusal(tmp_path)
    assert cause in refusal.cause and refusal.files == files


def test_too_many_voxels_are_refused_from_the_headers(tmp_path):
    write_series(tmp_path, CT, Rows=60000, Columns=60000)
    assert "must have at most" in only_refusal(tmp_path).cause


@pytest.mark.parametrize("options", [{}, {"syntax": uid.RLELossless}, BLANK_UIDS])
def test_an_end_slice_cut_anywhere_refuses_the_series(tmp_path, options):
    first, *_ = write_series(tmp_path, CT[:4, :4, :3], **options)
    whole = first.read_bytes()
    # The last four bytes of a compressed file hold no pixels.
    for size in range(len(whole) - 5, -1, -7):
        first.write_bytes(whole[:size])
        assert first.name in only_refusal(tmp_path).cause, size


def test_damage_in_one_series_spares_the_others(tmp_path):
    write_series(tmp_path, CT, prefix="a")
    cut = write_series(tmp_path, CT, prefix="b", SeriesNumber=4)[0]
    cut.write_bytes(cut.read_bytes()[:-20])
    found = survey_of(tmp_path)
    assert [one.name for one in found.volumes + found.refused] == ["series_3", "series_4"]


def test_a_damaged_file_alone_is_refused(tmp_path):
    (tmp_path / "notes.dcm").write_text("not DICOM at all" * 20)
    assert only_refusal(tmp_path).name == "damaged"


def test_no_tag_reaches_a_name_message_warning_or_log(tmp_path, caplog, capfd):
    sloppy = {"StudyInstanceUID": "1.02.3", "SeriesInstanceUID": "1.02.4", "PatientBirthDate": "03/02/1951"}
    with warnings.catch_warnings(action="ignore"):
        write_series(tmp_path, CT, prefix="a", **sloppy)
        write_series(tmp_path, CT, prefix="b", Modality="MRN4711", SeriesNumber=None)
        write_series(tmp_path, CT, prefix="c")[2].unlink()
    caplog.clear()
    with warnings.catch_warnings(record=True, action="always") as caught, caplog.at_level(logging.DEBUG):
        found = survey_of(tmp_path)
        found.volumes[0].read()
        found.volumes[0].encode_dicom_seg(MASK, SCHEME)
    assert not [one for one in caught if "dicom" in one.filename] and capfd.readouterr() == ("", "")
    assert not [record for record in caplog.records if "dicom" in record.name]
    shown = repr([found.refused, found.passed_over, vars(found.volumes[0])])
    assert not [value for value in (IDENTITY | sloppy).values() if len(value) > 1 and value in shown]
