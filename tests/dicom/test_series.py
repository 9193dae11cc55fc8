import pickle
import subprocess
import sys

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from levelseg.errors import InputError
from tests.dicom.checks import AFFINES, CT, assert_same_in_patient, from_itk, only_volume
from tests.dicom.synthetic import AXIAL, BLANK_UIDS, edit, write_series
from tests.helpers import REAL_CT, needs_real_ct


@pytest.mark.parametrize("enhanced", [False, True])
@pytest.mark.parametrize("name", AFFINES)
def test_voxels_lie_where_they_were_scanned(tmp_path, name, enhanced):
    write_series(tmp_path, CT, AFFINES[name], shuffle=True, suffix="", enhanced=enhanced)
    assert_same_in_patient(only_volume(tmp_path), CT, AFFINES[name])


def test_order_and_spacing_come_from_positions_alone(tmp_path):
    numbers = [4, 1, 6, 2, 5, 3]
    files = write_series(tmp_path, CT, shuffle=True, SpacingBetweenSlices=7, InstanceNumber=numbers.__getitem__)
    series = pickle.loads(pickle.dumps(only_volume(tmp_path)))
    assert (series.path, series.name, series.files, series.mask_suffix) == (tmp_path, "series_3", files, ".dcm")
    assert series.grid.spacing_mm.tolist() == [0.8, 0.7, 2.5]


@pytest.mark.parametrize("name", ["axial", "oblique", "tilted"])
def test_positions_rounded_to_one_decimal_pass(tmp_path, name):
    affine, array = AFFINES[name] @ np.diag([1, 1, 0.25, 1]), np.tile(CT, 5)
    write_series(tmp_path, array, affine, decimals=1)
    assert_same_in_patient(only_volume(tmp_path), array, affine, tolerance_voxels=0.2)


@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
    ],
)
def test_transfer_syntaxes_give_the_same_voxels(tmp_path, syntax):
    array = np.tile(CT // 8, (4, 4, 1))
    write_series(tmp_path, array, syntax=syntax)
    assert_same_in_patient(only_volume(tmp_path), array, AXIAL)


def test_files_without_a_preamble_are_read(tmp_path):
    for path in write_series(tmp_path, CT, syntax=uid.ImplicitVRLittleEndian):
        dataset = pydicom.dcmread(path)
        dataset.preamble, dataset.file_meta = None, pydicom.dataset.FileMetaDataset()
        dataset.save_as(path)
    assert_same_in_patient(only_volume(tmp_path), CT, AXIAL)


@pytest.mark.parametrize(
    ("syntax", "cure"), [(uid.JPEGLosslessSV1, "pip install python-gdcm"), (uid.MPEG2MPML, "export it uncompressed")]
)
def test_a_missing_decoder_is_named(tmp_path, monkeypatch, syntax, cure):
    monkeypatch.setattr(pydicom.pixels.get_decoder(uid.JPEGLosslessSV1), "_available", {})
    for path in write_series(tmp_path, CT, syntax=uid.RLELossless):
        dataset = pydicom.dcmread(path)
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(path)
    with pytest.raises(InputError, match=cure):
        only_volume(tmp_path).read()


def test_pixels_that_cannot_be_decoded_name_their_file(tmp_path):
    files = write_series(tmp_path, np.tile(CT, (4, 4, 1)), syntax=uid.JPEG2000Lossless)
    files[-1].write_bytes(files[-1].read_bytes().replace(b"\xff\x4f\xff\x51", bytes(4)))
    with pytest.raises(InputError, match="cannot be decoded") as refusal:
        only_volume(tmp_path).read()
    assert refusal.value.path == files[-1]


@pytest.mark.parametrize("enhanced", [False, True])
@pytest.mark.parametrize(
    ("array", "slope", "dtype"),
    [(CT * 2, 2, np.int16), (CT / 2, 0.5, np.float32), (CT * np.arange(1, 7) * 6, 6, np.float32)],
)
def test_each_slice_has_its_own_scaling(tmp_path, array, slope, dtype, enhanced):
    write_series(tmp_path, array, slope=slope, intercept=lambda index: -6 * index, enhanced=enhanced)
    read = only_volume(tmp_path).read()
    assert read.dtype == dtype and np.array_equal(read, array)


@pytest.mark.parametrize(
    ("padding_hu", "tags"),
    [
        (-3024, {"PixelPaddingValue": -2000}),
        (-3024, {"PixelPaddingValue": 63536}),
        (-33792, {"PixelPaddingValue": -32768}),
        (3071, {"PixelPaddingValue": 4000, "PixelPaddingRangeLimit": 4095}),
    ],
)
def test_padding_is_air(tmp_path, padding_hu, tags):
    array = CT.astype(int)
    array[:2] = padding_hu
    write_series(tmp_path, array, **tags)
    read = only_volume(tmp_path).read()
    assert read.dtype == np.int16 and (read[:2] == -1000).all() and np.array_equal(read[2:], CT[2:])


def test_water_is_never_padding(tmp_path):
    write_series(tmp_path, CT * 0, intercept=0, PixelPaddingValue=0)
    assert not only_volume(tmp_path).read().any()


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        (BLANK_UIDS, "SOPInstanceUID is blank"),
        ({"FrameOfReferenceUID": ""}, "FrameOfReferenceUID is blank"),
        ({"StudyInstanceUID": "anonymous"}, "StudyInstanceUID is not a UID"),
        ({"FrameOfReferenceUID": lambda index: f"1.2.{index}"}, "differ in FrameOfReferenceUID"),
        ({"SOPInstanceUID": "1.2.3"}, "share a SOPInstanceUID"),
    ],
)
def test_spoilt_uids_give_nifti_with_the_reason(tmp_path, tags, reason):
    write_series(tmp_path, CT, **tags)
    series = only_volume(tmp_path)
    assert series.mask_suffix == ".nii.gz" and reason in series.mask_note
    assert_same_in_patient(series, CT, AXIAL)
    with pytest.raises(InputError, match=reason):
        series.encode_dicom_seg(CT * 0, None)


def test_a_slice_that_changed_since_the_survey_is_refused(tmp_path):
    files = write_series(tmp_path, CT)
    series = only_volume(tmp_path)
    edit(files[2], Rows=1)
    with pytest.raises(InputError, match=files[2].name):
        series.read()


def test_reading_imports_neither_highdicom_nor_torch():
    code = "import sys, levelseg.dicom; assert not {'highdicom', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@needs_real_ct
@pytest.mark.parametrize(
    ("name", "step_mm", "suffix"), [("kits_00000_arterial_5mm", 5, ".dcm"), ("upper_abdomen_jpeg2000", 2, ".nii.gz")]
)
def test_real_series_match_simpleitk(name, step_mm, suffix):
    folder = REAL_CT / "dicom" / name
    series = only_volume(folder)
    assert (series.grid.spacing_mm[2], series.mask_suffix) == (step_mm, suffix)
    converted = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    assert_same_in_patient(series, *from_itk(converted))
