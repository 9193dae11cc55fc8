import gzip

import pytest

from levelseg.download import client
from levelseg.download.partial import Partial
from tests.download.server import image_path, label_path, nifti

TRIES = 4
GOOD = nifti(0)
HALF = f"bytes={len(GOOD) // 2}-"


@pytest.fixture
def served(server):
    return server.files[image_path(0)]


@pytest.fixture
def asked(server):
    return server.ranges[image_path(0)]


@pytest.fixture
def image(root):
    return root / "case_00000" / "imaging.nii.gz"


@pytest.fixture
def leave_half(download, served, asked, image):
    def leave():
        served.mishaps = ["cut", *[503] * (TRIES - 1)]
        assert download() == 1
        assert all(path.name.startswith(".") for path in image.parent.iterdir())
        asked.clear()

    return leave


def test_a_redirect_with_a_hash_is_followed(download, served, image):
    served.link()
    assert download() == 0
    assert image.read_bytes() == GOOD


def test_a_git_hash_is_not_taken_for_a_sha256(download, served):
    served.link(X_Linked_ETag=f'"{"a" * 40}"')
    assert download() == 0


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_cut_connection_goes_on_from_where_it_was(download, served, asked, image, is_linked):
    served.mishaps = ["cut"]
    if is_linked:
        served.link()
    assert download() == 0
    assert asked == [None, HALF]
    assert image.read_bytes() == GOOD


def test_a_silent_server_times_out_and_is_asked_again(download, served, image, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_S", 0.3)
    served.mishaps = ["stall"]
    assert download() == 0
    assert image.read_bytes() == GOOD


def test_the_next_run_goes_on_within_a_file(download, leave_half, asked, image):
    leave_half()
    assert download() == 0
    assert asked == [HALF]
    assert sorted(path.name for path in image.parent.iterdir()) == ["imaging.nii.gz", "segmentation.nii.gz"]


def test_a_file_that_lacks_only_its_name_is_not_fetched_again(download, leave_half, asked, image):
    leave_half()
    Partial(image).path.write_bytes(GOOD)
    assert download() == 0
    assert not asked


def test_a_server_that_ignores_range_starts_the_file_again(download, served, asked, image):
    served.mishaps, served.takes_ranges = ["cut"], False
    assert download() == 0
    assert asked == [None, HALF]
    assert image.read_bytes() == GOOD


@pytest.mark.parametrize("has_tag", [True, False])
@pytest.mark.parametrize("new", [nifti(7), gzip.compress(gzip.decompress(nifti(7)))], ids=["as long", "shorter"])
def test_a_file_that_changed_on_the_server_is_not_joined_to_the_old(download, leave_half, served, image, has_tag, new):
    served.has_tag = has_tag
    leave_half()
    served.content = new
    assert download() == 0
    assert image.read_bytes() == new


def test_a_server_that_states_no_length_will_do(download, served):
    served.has_length = False
    assert download() == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GOOD[:-20] + b"\xff" + GOOD[-19:], "damaged gzip"),
        (GOOD[:-20], "damaged gzip"),
        (GOOD[:10] + b"\xff" * 100, "damaged gzip"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "a Git LFS pointer"),
        (b"", "is empty"),
        (gzip.compress(b"text" * 200), "not a NIfTI"),
        (gzip.compress(gzip.decompress(GOOD)[:-1]), "must unpack to"),
    ],
    ids=["checksum", "cut short", "deflate", "html", "pointer", "empty", "text", "voxel missing"],
)
def test_what_is_no_whole_image_is_never_kept(download, served, asked, image, capsys, content, cause):
    served.content = content
    assert download() == 1
    assert cause in capsys.readouterr().err
    assert not list(image.parent.glob("*"))
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("headers", "has_length", "cause"),
    [
        ({"X_Linked_ETag": f'"{"0" * 64}"'}, True, "must have the SHA-256 000000000000"),
        ({"X_Linked_Size": 5}, True, "states 5 bytes, but offers"),
        ({"X_Linked_Size": 5}, False, "states 5 bytes, but sends more"),
        ({"Location": image_path(0)}, True, "redirects more than"),
        ({"Location": "file:///nothing.nii.gz"}, True, "no web address"),
    ],
)
def test_a_file_that_is_not_as_stated_is_never_kept(download, served, image, capsys, headers, has_length, cause):
    served.link(**headers)
    served.has_length = has_length
    assert download() == 1
    assert cause in capsys.readouterr().err
    assert not list(image.parent.glob("*"))


def test_a_label_off_the_grid_of_its_scan_is_never_kept(download, server, image, capsys):
    server.files[label_path(0)].content = nifti(0, spacing_mm=5)
    assert download() == 1
    assert "must lie on the grid" in capsys.readouterr().err
    assert list(image.parent.iterdir()) == [image]


@pytest.mark.parametrize(("refusals", "status"), [(TRIES - 1, 0), (TRIES, 1)])
def test_a_busy_server_is_asked_a_few_times(download, served, asked, refusals, status):
    served.mishaps = [503] * refusals
    assert download() == status
    assert len(asked) == TRIES


def test_a_file_that_appears_meanwhile_is_not_overwritten(tmp_path):
    partial = Partial(tmp_path / "imaging.nii.gz")
    partial.path.write_text("ours")
    partial.target.write_text("theirs")
    partial.publish()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]
