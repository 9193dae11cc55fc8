import gzip

import nibabel as nib
import numpy as np
import pytest

from levelseg.errors import InputError
from levelseg.imaging import nifti, open_source, read_scan
from levelseg.imaging.nifti import GEOMETRY_FIELDS
from levelseg.imaging.writing import encode_mask
from tests.helpers import SCHEME, small_ct, write

CT = small_ct()
AFFINE = np.array([[0, 0, -0.75, 10], [0, -0.75, 0, 20], [-3, 0, 0, 30], [0, 0, 0, 1]])
ELSEWHERE = np.diag([5.0, 5, 5, 1])


def with_forms(qform, sform, array=CT, kind=nib.Nifti1Image, units="mm"):
    image = kind(array, None)
    image.header.set_qform(qform, code=0 if qform is None else 1)
    image.header.set_sform(sform, code=0 if sform is None else 3)
    image.header.set_xyzt_units(units, "sec")
    image.header["descrip"] = "A patient's name"
    return image


def in_units(units, per_mm):
    return with_forms(None, np.diag([per_mm] * 3 + [1]) @ AFFINE, units=units)


def scaled():
    image = with_forms(AFFINE, AFFINE, ((CT + 1024) * 2).astype(np.uint16))
    image.header.set_slope_inter(0.5, -1024)
    return image


STORAGES = {
    "sform only": lambda: with_forms(None, AFFINE),
    "qform only": lambda: with_forms(AFFINE, None),
    "sform wins over qform and pixdim": lambda: with_forms(ELSEWHERE, AFFINE),
    "metres": lambda: in_units("meter", 1e-3),
    "micrometres": lambda: in_units("micron", 1e3),
    "trailing axes": lambda: with_forms(AFFINE, AFFINE, CT[..., None, None]),
    "NIfTI-2": lambda: with_forms(AFFINE, AFFINE, kind=nib.Nifti2Image),
    "big-endian": lambda: nib.Nifti1Image(CT, AFFINE, nib.Nifti1Header(endianness=">")),
    "float64": lambda: with_forms(AFFINE, AFFINE, CT.astype(float)),
    "int32": lambda: with_forms(AFFINE, AFFINE, CT.astype(np.int32)),
    "slope and intercept": scaled,
}


@pytest.mark.parametrize("name", ["scan.nii", "scan.nii.gz"])
@pytest.mark.parametrize("storage", STORAGES)
def test_any_storage_reads_the_same_and_its_mask_keeps_the_header(tmp_path, storage, name):
    STORAGES[storage]().to_filename(tmp_path / name)
    scan = read_scan(tmp_path / name)
    np.testing.assert_array_equal(scan.array, CT)
    np.testing.assert_allclose(scan.grid.affine, AFFINE, atol=1e-4)
    assert scan.fingerprint == read_scan(nib.Nifti1Image(CT, AFFINE)).fingerprint

    mask = (CT > 100).astype(np.uint8)
    (tmp_path / "mask.nii.gz").write_bytes(encode_mask(mask, scan.source, SCHEME, "mask.nii.gz"))
    written, original = nib.load(tmp_path / "mask.nii.gz"), nib.load(tmp_path / name)
    np.testing.assert_array_equal(written.dataobj, mask.reshape(original.shape), strict=True)
    for field in GEOMETRY_FIELDS:
        np.testing.assert_array_equal(written.header[field], original.header[field])
    assert (written.dataobj.slope, written.dataobj.inter, written.header["descrip"]) == (1, 0, b"")


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (with_forms(None, None), "spacing unknown"),
        (with_forms(None, np.eye(4), np.zeros((512, 512, 3), np.int16)), "spacing unknown"),
        (with_forms(None, np.diag([1, 0, 1, 1])), "spacing unknown"),
        (with_forms(None, AFFINE, units="meter"), "units"),
        (with_forms(None, AFFINE, np.stack([CT, CT], -1)), "shape 12×10×8×2"),
        (with_forms(None, AFFINE, CT[:, :, :1]), "shape 12×10×1"),
        (with_forms(None, AFFINE, CT[:, :, 0]), "shape 12×10"),
    ],
)
def test_impossible_geometry_is_refused(tmp_path, image, message):
    image.to_filename(tmp_path / "scan.nii")
    with pytest.raises(InputError, match=f"scan.nii: .*{message}"):
        open_source(tmp_path / "scan.nii")


def test_a_huge_scan_is_refused_from_its_header(tmp_path):
    header = with_forms(None, AFFINE / 10).header
    header.set_data_shape((4000, 4000, 4000))
    (tmp_path / "huge.nii").write_bytes(header.binaryblock)
    with pytest.raises(InputError, match="at most 4,294,967,296 voxels"):
        open_source(tmp_path / "huge.nii")


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"<html>Not found</html>",
        lambda content: content[: len(content) // 2],
        lambda content: gzip.compress(gzip.decompress(content)[:-10]),
        lambda content: content[:-8] + b"\0\0\0\0" + content[-4:],
    ],
    ids=["empty", "text", "cut", "cut before compression", "wrong checksum"],
)
def test_a_damaged_file_is_named(tmp_path, damage):
    path = write(tmp_path / "scan.nii.gz", CT)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"scan\.nii\.gz: (cannot be read|is not a NIfTI)"):
        read_scan(path)


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "<i4"])
@pytest.mark.parametrize("last", [7, 40000, 0.5, np.nan])
def test_wide_numbers_are_narrowed_only_as_far_as_keeps_them(tmp_path, monkeypatch, dtype, last):
    monkeypatch.setattr(nifti, "CHUNK_VOXELS", 100)
    array = small_ct().astype(dtype)
    array[-1, -1, -1] = last if array.dtype.kind == "f" or last >= 1 else 7
    header = nib.Nifti1Header(endianness=dtype[0])
    header.set_data_dtype(dtype)
    nib.Nifti1Image(array, np.diag([2.0, 2, 3, 1]), header).to_filename(tmp_path / "scan.nii.gz")
    read = nifti.NiftiFile(tmp_path / "scan.nii.gz").read()
    np.testing.assert_array_equal(read, array)
    assert read.dtype == (np.int16 if array[-1, -1, -1] == 7 else np.float32)
