"""Writing DICOM series for tests."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

AXIAL = np.array([[-0.8, 0, 0, 30], [0, -0.7, 0, 40], [0, 0, 2.5, -100], [0, 0, 0, 1]])
# Tags that must reach nothing but the SEG.
IDENTITY = {
    "PatientName": "Müller^Jörg",
    "PatientID": "MRN4711",
    "PatientBirthDate": "19510203",
    "PatientSex": "M",
    "StudyDate": "20240506",
    "StudyTime": "101112",
    "StudyID": "STUDY99",
    "AccessionNumber": "ACC31415",
    "ReferringPhysicianName": "Watson^John",
    "SeriesDescription": "arterial Müller",
}
BLANK_UIDS = dict.fromkeys(["SOPClassUID", "SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID"], "")
ABSENT = object()


def write_series(
    folder,
    array_hu,
    affine_ras=AXIAL,
    *,
    prefix="IM",
    suffix=".dcm",
    shuffle=False,
    slope=1,
    intercept=-1024,
    decimals=6,
    syntax=uid.ExplicitVRLittleEndian,
    enhanced=False,
    **tags,
) -> list[Path]:
    """Write a CT, indexed by column, row and slice, and give its files in the order of the slices.

    The first two axes of `affine_ras` must be perpendicular; the third may lean, as with gantry tilt. `decimals`
    rounds the positions. Any other keyword is a DICOM tag, such as `SeriesNumber=4`, `Modality="MR"`,
    `PatientID=ABSENT` or `**BLANK_UIDS`. Tags, `slope` and `intercept` may be functions of the slice index.
    Give each series in a folder its own `prefix`.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    affine_lps = np.diag([-1, -1, 1, 1]) @ affine_ras
    shared = {keyword: uid.generate_uid() for keyword in ("StudyInstanceUID", "SeriesInstanceUID")}
    shared |= {"FrameOfReferenceUID": uid.generate_uid(), "RescaleSlope": slope, "RescaleIntercept": intercept}
    images = []
    for index in range(array_hu.shape[2]):
        chosen = {key: value(index) if callable(value) else value for key, value in (shared | tags).items()}
        stored = np.rint((array_hu[:, :, index].T - float(chosen["RescaleIntercept"])) / chosen["RescaleSlope"])
        images.append(_image(stored, syntax, _placement(affine_lps, index, decimals) | IDENTITY | chosen))
    order = np.random.default_rng(0).permutation(len(images)) if shuffle else range(len(images))
    if enhanced:
        images, order = [_enhanced([images[index] for index in order])], [0]
    paths = [folder / f"{prefix}{number:04}{suffix}" for number in order]
    for image, path in zip(images, paths, strict=True):
        if syntax.is_compressed:
            image.compress(syntax, generate_instance_uid=False)
        image.save_as(path)
    return paths


def edit(path, **tags):
    """Change or remove tags in a file."""
    dataset = pydicom.dcmread(path)
    _set(dataset, tags)
    dataset.save_as(path)


def _placement(affine_lps, index, decimals):
    spacing = np.linalg.norm(affine_lps[:3, :2], axis=0)
    return {
        "InstanceNumber": index + 1,
        "ImagePositionPatient": (affine_lps @ [0, 0, index, 1])[:3].round(decimals).tolist(),
        "ImageOrientationPatient": (affine_lps[:3, :2] / spacing).T.ravel().round(7).tolist(),
        "PixelSpacing": spacing[::-1].round(7).tolist(),
    }


def _image(stored, syntax, tags):
    image = Dataset()
    image.preamble = bytes(128)
    image.file_meta = FileMetaDataset()
    image.file_meta.FileMetaInformationGroupLength = 0
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax.is_compressed else syntax
    image.set_pixel_data(
        np.ascontiguousarray(stored, np.uint16 if stored.max() > 32767 else np.int16), "MONOCHROME2", 16
    )
    defaults = {
        "SpecificCharacterSet": "ISO_IR 100",
        "SOPClassUID": uid.CTImageStorage,
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "SeriesNumber": 3,
        "AcquisitionNumber": 1,
        "SliceThickness": 1,
    }
    _set(image, defaults | tags)
    image.file_meta.MediaStorageSOPClassUID = image.get("SOPClassUID", "")
    image.file_meta.MediaStorageSOPInstanceUID = image.get("SOPInstanceUID", "")
    return image


def _set(dataset, tags):
    for keyword, value in tags.items():
        if value is ABSENT:
            dataset.pop(keyword, None)
        else:
            vr = pydicom.datadict.dictionary_VR(keyword)
            if vr == "US or SS":
                vr = "SS" if value < 0 else "US"
            dataset.add(pydicom.DataElement(keyword, vr, value, validation_mode=pydicom.config.IGNORE))


def _enhanced(images):
    first = images[0]
    first.PerFrameFunctionalGroupsSequence = [
        _groups(
            image,
            PlanePositionSequence=["ImagePositionPatient"],
            PixelValueTransformationSequence=["RescaleSlope", "RescaleIntercept"],
        )
        for image in images
    ]
    first.SharedFunctionalGroupsSequence = [
        _groups(first, PlaneOrientationSequence=["ImageOrientationPatient"], PixelMeasuresSequence=["PixelSpacing"])
    ]
    first.PixelData = b"".join(image.PixelData for image in images)
    first.NumberOfFrames = len(images)
    first.SOPClassUID = first.file_meta.MediaStorageSOPClassUID = uid.EnhancedCTImageStorage
    return first


def _groups(image, **keywords_of_groups):
    groups = Dataset()
    for group, keywords in keywords_of_groups.items():
        item = Dataset()
        for keyword in keywords:
            item.add(image[keyword])
            del image[keyword]
        setattr(groups, group, [item])
    return groups
