from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest

from levelseg.errors import InputError
from levelseg.imaging import open_source, read_labels, read_scan
from tests.helpers import SCHEME, small_ct

CT = small_ct()
GEOMETRY = "space: {space}\nspace directions: (0,0,{z}) ({x},0,0) (0,{x},0)\nspace origin: ({x},{z},0)\n"
LPS = GEOMETRY.format(space="left-posterior-superior", x=2, z=3)
AFFINE = np.array([[0, -2, 0, -2], [0, 0, -2, -3], [3, 0, 0, 0], [0, 0, 0, 1]])


def nrrd(path, array=CT, fields=LPS):
    sizes = " ".join(map(str, array.shape))
    header = (
        f"NRRD0004\ntype: short\ndimension: {array.ndim}\nsizes: {sizes}\nendian: little\nencoding: raw\n{fields}\n"
    )
    path.write_bytes(header.encode() + array.astype("<i2").tobytes("F"))
    return path


@pytest.mark.parametrize(
    "fields",
    [
        LPS,
        "space: right-anterior-superior\nspace directions: (0,0,3) (-2,0,0) (0,-2,0)\nspace origin: (-2,-3,0)\n",
        GEOMETRY.format(space="left-posterior-superior", x=0.002, z=0.003) + 'space units: "m" "m" "m"\n',
    ],
    ids=["LPS", "RAS", "metres"],
)
def test_nrrd_reads_as_the_same_scan_in_nifti(tmp_path, fields):
    scan = read_scan(nrrd(tmp_path / "Zoë.NRRD", fields=fields))
    np.testing.assert_allclose(scan.grid.affine, AFFINE, atol=1e-9)
    np.testing.assert_array_equal(scan.array, CT)
    assert scan.fingerprint == read_scan(nib.Nifti1Image(CT, AFFINE)).fingerprint


def metaimage(path, fields="ElementSpacing = 2 2 3\n", content=None):
    head = f"ObjectType = Image\nNDims = 3\nDimSize = 12 10 8\n{fields}ElementType = MET_SHORT\n"
    path.write_text(f"{head}ElementDataFile = voxels.raw\n")
    path.with_name("voxels.raw").write_bytes(CT.tobytes("F") if content is None else content)
    return path


def test_a_detached_header_is_hashed_with_its_voxels(tmp_path):
    before = open_source(metaimage(tmp_path / "a.mhd")).content_digest()
    assert open_source(metaimage(tmp_path / "a.mhd", content=(CT + 1).tobytes("F"))).content_digest() != before


def cut(path):
    path.write_bytes(path.read_bytes()[:-100])
    return path


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda folder: nrrd(folder / "a.nrrd", fields=""), "spacing unknown"),
        (lambda folder: metaimage(folder / "a.mhd", fields=""), "spacing unknown"),
        (lambda folder: nrrd(folder / "a.nrrd", np.stack([CT, CT], -1), fields=""), "shape 12×10×8×2"),
        (lambda folder: cut(nrrd(folder / "a.nrrd")), "cannot be read"),
        (lambda folder: metaimage(folder / "a.mhd", content=b"short"), "cannot be read"),
    ],
)
def test_bad_files_are_refused_in_one_line(tmp_path, make, message):
    with pytest.raises(InputError, match=rf"^\S*a\.\w+: [^\n]*{message}[^\n]*$"):
        read_scan(make(tmp_path))


def slicer_segmentation(path, *names):
    fields = "".join(f"Segment{n}_LabelValue:={n + 1}\nSegment{n}_Name:={name}\n" for n, name in enumerate(names))
    return nrrd(path, np.indices(CT.shape)[0] % 3, LPS + fields)


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        (("Tumor", "kidney"), [0, 2, 1]),
        (("Segment_1", "Segment_2"), [0, 1, 2]),
        (("Mass", "Left kidney"), [0, 2, 1]),
        (("kidney_left", "kidney_right", "empty cyst"), [0, 1, 1]),
        (("tumour 1", "Tumor2"), [0, 2, 2]),
        (("Tumors", "Kidney (left)"), [0, 2, 1]),
        (("Kidney_L", "Renal mass"), [0, 1, 2]),
        (("tissue", "bone"), [0, 1, 2]),
    ],
)
def test_slicers_segments_are_mapped_by_name(tmp_path, names, classes):
    file = slicer_segmentation(tmp_path / "a.seg.nrrd", *names)
    assert read_labels(file, replace(SCHEME, lesions=["tumour"])).array[:3, 0, 0].tolist() == classes


@pytest.mark.parametrize(
    "names", [("tumour", "Segment_2"), ("Kidney", "Cyst"), ("Segment_1", "Kidney cyst"), ("Tumor", "Lesion")]
)
def test_a_segment_that_may_be_something_else_is_refused_until_it_is_mapped(tmp_path, names):
    with pytest.raises(InputError, match=f"has a segment '{names[1]}'"):
        read_labels(file := slicer_segmentation(tmp_path / "a.seg.nrrd", *names), replace(SCHEME, lesions=["tumour"]))
    assert read_labels(file, replace(SCHEME, label_map={2: 1})).array[2, 0, 0] == 1


def test_a_label_map_outranks_what_a_segments_name_only_suggests(tmp_path):
    scheme = replace(SCHEME, lesions=["tumour"], label_map={2: 0})
    assert read_labels(slicer_segmentation(tmp_path / "a.seg.nrrd", "Kidney", "Mass"), scheme).array.max() == 1
