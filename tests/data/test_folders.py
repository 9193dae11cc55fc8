import pytest

from levelseg.data import Folder
from tests.helpers import touch

LAYOUTS = {
    "KiTS": ("{}/imaging.nii.gz", "{}/segmentation.nii.gz"),
    "Decathlon": ("imagesTr/{}.nii.gz", "labelsTr/{}.nii.gz"),
    "nnU-Net": ("imagesTr/{}_0000.nii.gz", "labelsTr/{}.nii.gz"),
    "two folders": ("Images/{}.NII.GZ", "Labels/{}.nii"),
    "MONAI Label": ("{}.nii.gz", "labels/final/{}.nii.gz"),
    "side by side": ("{}.nii", "{}_seg.nii.gz"),
    "Slicer": ("{}.nii", "{}-label.nii"),
    "both named": ("{}_ct.nii", "{}_mask.nii"),
}
NAMES = ["case_0000", "case_10", "case_2", "Müller v1.2"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_cases_are_paired_by_name(tmp_path, layout):
    image, label = LAYOUTS[layout]
    touch(tmp_path, *(pattern.format(name) for name in NAMES for pattern in (image, label)), image.format("case_1"))
    touch(tmp_path, ".DS_Store", "._case_2.nii.gz", "notes.txt", "labels/original/case_2.nii.gz")
    touch(tmp_path, "case_2/instances/kidney_instance-1_annotation-1.nii.gz", "__MACOSX/case_2.nii.gz")
    listing = Folder(tmp_path).pair()
    expected = {name: (tmp_path / image.format(name), tmp_path / label.format(name)) for name in NAMES}
    assert {case.name: (case.image, case.label) for case in listing.cases} == expected
    assert (listing.unlabelled, listing.problems) == ([tmp_path / image.format("case_1")], [])


def test_numbered_volumes_pair_with_numbered_segmentations(tmp_path):
    touch(tmp_path, "volume-10.nii", "segmentation-10.nii", "img/img0002.nii", "label/label0002.nii")
    pairs = [(case.image.name, case.label.name) for case in Folder(tmp_path).pair().cases]
    assert pairs == [("img0002.nii", "label0002.nii"), ("volume-10.nii", "segmentation-10.nii")]


def test_what_cannot_be_paired_is_a_problem(tmp_path):
    touch(tmp_path, "images/a.nii", "images/a.nii.gz", "labels/a.nii", "labels/b.nii")
    twice, orphan = map(str, Folder(tmp_path).pair().problems)
    assert "a.nii.gz both stand for case a" in twice
    assert "b.nii: has no scan named b" in orphan


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "store/a.nii", "data/b.nii")
    (tmp_path / "data" / "linked").symlink_to(tmp_path / "store")
    (tmp_path / "data" / "loop").symlink_to(tmp_path / "data")
    assert [scan.name for scan in Folder(tmp_path / "data").scans] == ["b.nii", "a.nii"]


def test_a_run_folder_inside_the_data_is_not_data(tmp_path):
    touch(
        tmp_path, "a.nii", "a_seg.nii", "runs/1/run.json", "runs/1/configs/train.yaml", "runs/1/validation/a_seg.nii.gz"
    )
    assert Folder(tmp_path).labels == [tmp_path / "a_seg.nii"]


def test_an_unreadable_original_is_passed_over_once_it_is_converted(tmp_path):
    touch(tmp_path, "a.hdr", "a.img", "a.nii.gz", "b.hdr", "b.img")
    assert [scan.name for scan in Folder(tmp_path).scans] == ["a.nii.gz", "b.hdr"]
