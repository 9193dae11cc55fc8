import dataclasses
import shutil
import subprocess
import sysconfig
from types import SimpleNamespace

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.sr.codedict import codes

from levelseg.dicom import DicomSeg
from levelseg.dicom.segments import describe_segments
from levelseg.errors import InputError
from levelseg.imaging import Grid, read_labels
from levelseg.labels import LabelScheme
from tests.dicom.checks import AFFINES, CT, MASK, assert_same_in_patient, from_itk, only_volume
from tests.dicom.synthetic import ABSENT, AXIAL, IDENTITY, write_series
from tests.helpers import REAL_CT, SCHEME, needs_real_ct

DCMQI = shutil.which("segimage2itkimage", path=sysconfig.get_path("scripts")) or shutil.which("segimage2itkimage")
needs_dcmqi = pytest.mark.skipif(not DCMQI, reason="dcmqi, which 3D Slicer reads SEGs with, is absent")


def write_seg(tmp_path, mask=MASK, scheme=SCHEME, affine=AXIAL, **options):
    write_series(tmp_path / "ct", CT, affine, **options)
    series = only_volume(tmp_path / "ct")
    if np.linalg.det(affine) < 0:
        mask = mask[..., ::-1]
    (tmp_path / "seg.dcm").write_bytes(series.encode_dicom_seg(mask, scheme))
    return tmp_path / "seg.dcm"


def foreign_seg(tmp_path, frames, kind="BINARY"):
    """As other programs write them, without the empty frames."""
    sources = [pydicom.dcmread(path) for path in write_series(tmp_path / "ct", CT)]
    ids = (highdicom.UID(), 9, highdicom.UID(), 1, "maker", "model", "1", "1")
    seg = highdicom.seg.Segmentation(sources, frames, kind, describe_segments(tmp_path, SCHEME), *ids)
    seg.save_as(tmp_path / "seg.dcm")
    return DicomSeg(tmp_path / "seg.dcm")


@pytest.mark.parametrize("enhanced", [False, True])
@pytest.mark.parametrize("name", AFFINES)
def test_a_mask_comes_back_where_it_was(tmp_path, name, enhanced):
    seg = DicomSeg(write_seg(tmp_path, affine=AFFINES[name], shuffle=True, enhanced=enhanced))
    assert_same_in_patient(seg, MASK, AFFINES[name])
    assert seg.segment_names == {1: "kidney", 2: "tumour"}


def test_rounded_headers_come_back_on_the_scans_grid(tmp_path):
    cosines = np.array([0.8660, 0.5, 0, -0.5, 0.8660, 0])
    affine = AXIAL @ np.diag([1, 1, 0.25, 1])
    path = write_seg(
        tmp_path,
        affine=affine,
        decimals=1,
        ImageOrientationPatient=lambda index: list((cosines + index / 1e5).round(5)),
    )
    assert_same_in_patient(DicomSeg(path), MASK, only_volume(tmp_path / "ct").grid.affine)


def test_an_empty_mask_keeps_the_whole_grid(tmp_path):
    assert_same_in_patient(DicomSeg(write_seg(tmp_path, MASK * 0)), MASK * 0, AXIAL)


def test_each_frame_refers_to_its_image(tmp_path):
    seg = pydicom.dcmread(write_seg(tmp_path, shuffle=True))
    images = {image.SOPInstanceUID: image for image in map(pydicom.dcmread, (tmp_path / "ct").iterdir())}
    assert (seg.SegmentationType, seg.NumberOfFrames) == ("BINARY", 12)
    assert seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SliceThickness == 2.5
    for frame in seg.PerFrameFunctionalGroupsSequence:
        image = images[frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID]
        assert frame.PlanePositionSequence[0].ImagePositionPatient == image.ImagePositionPatient
    for keyword in {*IDENTITY, "StudyInstanceUID", "FrameOfReferenceUID"} - {"SeriesDescription"}:
        assert str(seg.get(keyword)) == str(image.get(keyword))


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize("value", [ABSENT, "", "REMOVED"])
def test_anonymised_patient_and_study_tags_pass(tmp_path, value):
    path = write_seg(tmp_path, SliceThickness=ABSENT, **dict.fromkeys(IDENTITY, value))
    assert pydicom.dcmread(path).PatientID == ("" if value is ABSENT else value)
    assert_same_in_patient(DicomSeg(path), MASK, AXIAL)


def test_segments_carry_their_codes_or_a_generic_one(tmp_path):
    kidney = {"category": ["91723000", "SCT", "Anatomical Structure"], "type": [64033007, "SCT", "Kidney"]}
    scheme = LabelScheme({"background": 0, "kidney": 1, "腫瘍": 2}, dicom_codes={"kidney": kidney})
    segments = highdicom.seg.segread(write_seg(tmp_path, scheme=scheme)).SegmentSequence
    assert [(one.segment_label, one.segmented_property_category, one.segmented_property_type) for one in segments] == [
        ("kidney", codes.SCT.AnatomicalStructure, codes.SCT.Kidney),
        ("腫瘍", codes.SCT.Tissue, codes.SCT.Tissue),
    ]
    assert {one.SegmentAlgorithmType for one in segments} == {"AUTOMATIC"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mask": MASK + 1}, "values 0 to 2, but it holds 1 to 3"),
        ({"mask": MASK[1:]}, "shape 13×11×6, but it has 12×11×6"),
        ({"scheme": LabelScheme({"background": 0, "a": 1, "b" * 65: 2})}, "class names of 1 to 64"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        write_seg(tmp_path, **options)


def test_a_malformed_code_is_refused(tmp_path):
    scheme = dataclasses.replace(
        SCHEME, dicom_codes={"kidney": {"category": ["1", "SCT", "x" * 65], "type": ["1", "SCT", "x"]}}
    )
    with pytest.raises(InputError, match="category of kidney in dicom_codes"):
        write_seg(tmp_path, scheme=scheme)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_frames_left_out_by_other_writers_are_empty(tmp_path, kind):
    mask = MASK * np.array([1, 1, 0, 1, 1, 1], np.uint8)
    seg = foreign_seg(tmp_path, mask.T, kind)
    assert_same_in_patient(seg, mask[..., 1:5], AXIAL + np.outer(AXIAL[:, 2], [0, 0, 0, 1]))
    assert seg.segment_names == {1: "kidney", 2: "tumour"}


def test_overlapping_segments_are_refused(tmp_path):
    seg = foreign_seg(tmp_path, np.stack([MASK.T > 0, MASK.T == 2], axis=-1))
    with pytest.raises(InputError, match="segments 1 and 2 overlap"):
        seg.read()


def test_other_files_are_refused(tmp_path):
    path = write_seg(tmp_path)
    path.write_bytes(path.read_bytes()[:-9])
    for wrong, cause in [(path, "damaged"), (tmp_path / "ct" / "IM0000.dcm", "must be a DICOM SEG")]:
        with pytest.raises(InputError, match=cause):
            DicomSeg(wrong)


@pytest.fixture(scope="module")
def real_seg(tmp_path_factory):
    """The real series' label map, and the path of its SEG."""
    folder = REAL_CT / "dicom" / "kits_00000_arterial_5mm"
    label = read_labels(folder.with_name(f"{folder.name}_segmentation.nii.gz"), SCHEME, on=only_volume(folder))
    path = tmp_path_factory.mktemp("real") / "seg.dcm"
    path.write_bytes(label.source.encode_dicom_seg(label.array, SCHEME))
    return label, path


@needs_real_ct
def test_the_real_label_can_be_scored_from_its_seg(real_seg):
    label, path = real_seg
    assert np.array_equal(read_labels(DicomSeg(path), SCHEME, on=label.source).array, label.array)


@needs_real_ct
def test_simpleitk_decodes_each_frame_to_the_slice_at_its_position(real_seg):
    label, path = real_seg
    # SimpleITK takes the frames of all segments for one stack, so their positions are read here.
    frames, _ = from_itk(sitk.ReadImage(path))
    mask = np.zeros_like(label.array)
    for number, groups in enumerate(pydicom.dcmread(path).PerFrameFunctionalGroupsSequence):
        position_ras = np.append(groups.PlanePositionSequence[0].ImagePositionPatient, 1) * [-1, -1, 1, 1]
        column, row, index, _ = np.linalg.solve(label.grid.affine, position_ras).round(3)
        assert (column, row, index % 1) == (0, 0, 0)
        mask[..., int(index)][frames[..., number] > 0] = groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber
    assert np.array_equal(mask, label.array)


def assert_dcmqi_reads(seg, mask, affine, folder):
    options = ["--inputDICOM", seg, "--outputDirectory", folder, "--outputType", "nrrd", "--mergeSegments"]
    subprocess.run([DCMQI, *options], check=True, capture_output=True)
    array, its_affine = from_itk(sitk.ReadImage(folder / "1.nrrd"))
    assert_same_in_patient(SimpleNamespace(read=lambda: array, grid=Grid(array.shape, its_affine)), mask, affine)


@needs_dcmqi
@needs_real_ct
def test_dcmqi_reads_the_real_label_back(real_seg, tmp_path):
    label, path = real_seg
    assert_dcmqi_reads(path, label.array, label.grid.affine, tmp_path)


@needs_dcmqi
@pytest.mark.parametrize("name", [name for name in AFFINES if name != "tilted"])  # dcmqi has no sheared grids.
def test_dcmqi_finds_the_mask_where_it_was(tmp_path, name):
    assert_dcmqi_reads(write_seg(tmp_path, affine=AFFINES[name]), MASK, AFFINES[name], tmp_path)
