import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading

import pytest

from levelseg.csv_files import read_csv
from levelseg.download import cases, partial
from levelseg.download.data_sets import KITS19
from levelseg.download.folder import claim
from tests.download.server import File, image_path, label_path, nifti
from tests.helpers import only_error, touch

FOLD_0 = (
    "1 2 8 10 12 14 16 17 21 28 38 46 48 54 72 74 79 83 87 92 98 99 110 111 127 129 132 134 141 147 151 157 164 168 "
    "175 177 182 183 191 195 209"
)


def listed(root, **cells):
    return [int(row["case"][-5:]) for row in read_csv(root / "cases.csv") if cells.items() <= row.items()]


def test_all_of_kits19_comes_with_its_published_folds(download, server, root):
    for number in range(210):
        server.files[image_path(number)] = server.files[label_path(number)] = File(nifti(number))
    assert download(None) == 0
    assert len(list(root.glob("case_*/*"))) == 420
    assert listed(root, fold="0") == [int(number) for number in FOLD_0.split()]
    assert set(range(210)) - set(listed(root)) == {15, 23, 37, 68, 125, 133}


def test_a_download_shows_the_licence_first_and_the_next_command_last(download, server, root, capsys):
    assert download("1,15") == 0
    assert (root / "case_00001/imaging.nii.gz").read_bytes() == server.files[image_path(1)].content
    assert (root / "case_00001/segmentation.nii.gz").read_bytes() == server.files[label_path(1)].content
    assert (root / "cases.csv").read_text().splitlines() == [
        "case,image,label,fold",
        "case_00001,case_00001/imaging.nii.gz,case_00001/segmentation.nii.gz,0",
    ]
    shown, notice = capsys.readouterr().out, (root / "NOTICE-kits19.txt").read_text()
    assert all(words in notice for words in ("CC BY-NC-SA 4.0", "Non-commercial", "Heller"))
    assert shown.startswith(notice)
    assert shown.endswith(f"levelseg train kidney_ct {root} RUN\n")


def test_kits23_has_no_folds_and_needs_its_recipe(download, root, capsys):
    assert download("15,299-400", name="kits23") == 0
    assert listed(root) == [15, 299, 400]
    assert list(read_csv(root / "cases.csv")[0]) == ["case", "image", "label"]
    assert capsys.readouterr().out.endswith("RUN --recipe kits23\n")


def test_cases_are_fetched_side_by_side(download, server):
    server.barrier = threading.Barrier(3, timeout=10)
    assert download("0-2", "--workers", "3") == 0


def test_a_missing_case_is_named_and_does_not_stop_the_others(download, server, root, capsys):
    server.files[label_path(1)].mishaps = [404]
    assert download("0-2", "--workers", "1") == 1
    cause, summary = capsys.readouterr().err.splitlines()
    assert cause.startswith("case_00001 failed") and "404" in cause
    assert "1 of 3 cases failed" in summary
    assert listed(root) == [0, 2]
    server.ranges.clear()
    assert download("0-2") == 0
    assert list(server.ranges) == [label_path(1)]
    assert listed(root) == [0, 1, 2]


def test_a_second_run_fetches_and_reads_nothing(download, server, monkeypatch):
    assert download("0-2") == 0
    server.ranges.clear()
    monkeypatch.setattr(cases, "require_whole", None)
    assert download("0-2") == 0
    assert not server.ranges


def test_the_list_holds_every_case_that_is_whole_now(download, root):
    assert download("0,1") == 0
    (root / "case_00000/imaging.nii.gz").unlink()
    (root / "case_00001/imaging.nii.gz").touch()
    assert download("2") == 0
    assert listed(root) == [1, 2]


@pytest.mark.parametrize(("content", "status"), [(nifti(99), 0), (b"half a file", 1)], ids=["edited", "damaged"])
def test_a_users_file_is_checked_and_never_overwritten(download, root, content, status):
    assert download("0,1") == 0
    label = root / "case_00000/segmentation.nii.gz"
    label.write_bytes(content)
    assert download("0,1") == status
    assert label.read_bytes() == content
    assert listed(root) == ([1] if status else [0, 1])


def test_an_edited_list_is_never_overwritten(download, root, capsys):
    assert download("0") == 0
    (root / "cases.csv").write_text("mine")
    assert download("1") == download("2") == 0
    assert (root / "cases.csv").read_text() == "mine"
    assert "is left as it is" in capsys.readouterr().out


def test_a_copy_without_hidden_files_is_taken_up_again(download, root):
    assert download("0") == 0
    shutil.rmtree(root / ".levelseg")
    assert download("0", name="kits23") == 2
    assert download("0") == download("1") == 0
    assert listed(root) == [0, 1]


def test_two_data_sets_are_never_mixed(download, root, capsys):
    assert download("0") == 0
    (root / "NOTICE-kits19.txt").unlink()
    assert download("1", name="kits23") == 2
    assert "holds kits19" in only_error(capsys)


@pytest.mark.parametrize("sign", ["kits23.json", "case_00400/segmentation.nii.gz"])
def test_a_clone_of_the_other_data_set_is_refused(download, root, sign):
    touch(root, sign)
    assert download() == 2
    assert len(list(root.iterdir())) == 1


def test_two_downloads_do_not_share_a_folder(download, root, capsys):
    with claim(root, KITS19):
        assert download() == 2
    assert "another process" in only_error(capsys)


@pytest.mark.parametrize(
    "options",
    [
        *[("--cases", text) for text in ("", "a", "3-1", "1,,2", "210", "0-99999999")],
        ("--workers", "0"),
        *[("--labels_url", url) for url in ("", "mirror", "file:///data", "http://127.0.0.1:x", "http://a@127.0.0.1")],
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_written(download, root, capsys, options):
    assert download("0", *options) == 2
    assert options[0] in only_error(capsys)
    assert not root.exists()


@pytest.mark.parametrize("option", ["--images_url", "--labels_url"])
def test_a_host_out_of_reach_ends_with_one_line(download, capsys, option):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert download("0-2", option, f"http://127.0.0.1:{deaf.getsockname()[1]}") == 1
    assert "cannot reach 127.0.0.1" in only_error(capsys)


def test_a_lasting_rate_limit_ends_with_one_line(download, server, root, capsys):
    server.files[image_path(1)].mishaps = [429] * 9
    assert download("0-1", "--workers", "1") == 1
    assert "429" in only_error(capsys)
    assert listed(root) == [0]


def test_a_full_disk_ends_with_one_line(download, root, capsys, monkeypatch):
    def fill(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(partial, "write_json", fill)
    assert download("0-2") == 1
    assert f"{root}: No space left" in only_error(capsys)


def test_ctrl_c_does_not_wait_for_a_silent_server(download, server, root):
    server.files[image_path(0)].mishaps = ["stall"]
    script = (
        "import signal, sys; from levelseg.commands import download, main; main.COMMANDS['download'] = download; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(main.main())"
    )
    hosts = ["--images_url", f"{server.url}/images", "--labels_url", f"{server.url}/labels"]
    with subprocess.Popen([sys.executable, "-c", script, "download", "kits19", root, "--cases", "0", *hosts]) as child:
        try:
            assert server.stalled.wait(60)
            child.send_signal(signal.SIGINT)
            assert child.wait(10) == 130
        finally:
            child.kill()
    assert download() == 0
