"""One real server, and MONAI Label's own client."""

import json
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from benchmarks.label_server import SLICER, Server, wait_for
from levelseg.csv_files import read_csv
from tests.helpers import levelseg, only_error, small_ct
from tests.serving.helpers import (
    MODEL,
    ask,
    assert_same_mask,
    finished,
    load,
    refused,
    store,
    studies_of,
    truth_of,
)

SCANS = [f"{kind}_{form}" for kind in ("slice_first", "oblique") for form in ("nifti.nii.gz", "nrrd.nrrd")]
# Notes every address that the server, or a process that it starts, reaches for.
WATCH = """
import os, sys
def note(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname", "socket.bind"):
        with open(os.environ["ADDRESSES"], "a") as file:
            print(event, arguments[-1] if event != "socket.getaddrinfo" else arguments[:2], file=file)
sys.addaudithook(note)
"""


@pytest.fixture(scope="module")
def studies(data, run, tmp_path_factory):
    root = studies_of(data, tmp_path_factory.mktemp("served") / "studies", labelled=[0, 1], unlabelled=[2, 3])
    upright = nib.as_closest_canonical(nib.load(data / "case_00004" / "imaging.nii.gz"))
    turn = from_matvec(Rotation.from_euler("xz", [12, 20], degrees=True).as_matrix())
    for name in SCANS:
        image = upright.as_reoriented(np.array([[2, -1], [1, -1], [0, -1]])) if "first" in name else upright
        store(root / name, np.asarray(image.dataobj), image.affine if "first" in name else turn @ image.affine)
    assert levelseg("segment", run, root, root.parent / "expected", "--pictures", "false") == 0
    (root / "broken.nii.gz").write_bytes(b"no scan")
    return root


@pytest.fixture(scope="module")
def server(run, studies):
    (studies.parent / "sitecustomize.py").write_text(WATCH)
    env = {"PYTHONPATH": str(studies.parent), "ADDRESSES": str(studies.parent / "addresses")}
    with Server.of(run, studies, "--allow_host", "Annotate.example", "--max_steps", 1, env=env) as server:
        yield server


@pytest.fixture
def client(server):
    return server.client()


def expected_for(studies, name):
    return studies.parent / "expected" / name.replace(".", "_seg.", 1)


def test_info_has_what_slicer_reads(client):
    info = client.info()
    assert (info["labels"], info.get("config")) == (["kidney", "tumour"], None)
    assert info["models"][MODEL].items() >= {"type": "segmentation", "dimension": 3, "config": {}}.items()
    assert info["models"][MODEL]["labels"] == {"kidney": 1, "tumour": 2}
    assert info["trainers"][MODEL]["config"]["loss"][:2] == ["lsf_gac", "baseline"]
    assert list(info["strategies"]) == ["uncertainty", "random"]
    assert info["datastore"]["total"] >= 9 and info["datastore"]["completed"] >= 2
    assert not client.auth_enabled()


def test_samples_come_by_falling_uncertainty_and_with_the_same_masks(client, studies):
    rows = read_csv(studies.parent / "expected" / "results.csv")
    scores = {row["input"].partition(".")[0]: float(row["uncertainty"]) for row in rows}
    unlabelled = [name for name, each in client.datastore()["objects"].items() if not each["labels"]]
    wait_for(lambda: len(list(studies.glob(".levelseg/server/findings/*/[!.]*.json"))) >= len(unlabelled) - 1)
    samples = [client.next_sample("uncertainty", {}) for _ in unlabelled[1:]]
    assert {sample["id"] for sample in samples} == set(unlabelled) - {"broken"}
    found = [sample["uncertainty"] for sample in samples]
    assert found == sorted(found, reverse=True) and found[0] > found[-1]
    for sample in (each for each in samples if each["id"] in scores):
        assert sample["uncertainty"] == pytest.approx(scores[sample["id"]], abs=1e-3)
        assert_same_mask(client.infer(MODEL, sample["id"], {})[0], expected_for(studies, Path(sample["path"]).name))
    assert client.next_sample("random", {})["id"] == samples[0]["id"]


@pytest.mark.parametrize("name", SCANS)
@pytest.mark.parametrize("suffix", [".nrrd", ".nii.gz"])
def test_the_served_mask_is_that_of_segment(client, studies, name, suffix):
    scan, params = str(studies / name), SLICER | {"result_extension": suffix}
    session = client.create_session(scan)["session_id"]
    for image_id, upload in ((name.partition(".")[0], {}), ("any", {"file": scan}), ("any", {"session_id": session})):
        mask, told = client.infer(MODEL, image_id, dict(params), **upload)
        assert mask.endswith(suffix) and told["label_names"] == {"kidney": 1, "tumour": 2}
        assert_same_mask(mask, expected_for(studies, name))
    client.remove_session(session)
    with refused(404, "session has ended"):
        client.infer(MODEL, "any", {}, session_id=session)


def test_an_uploaded_scan_takes_a_label_by_name_and_never_replaces_another(client, studies, data, tmp_path):
    scan, (truth, affine) = data / "case_00005" / "imaging.nii.gz", load(truth_of(data, "case_00005"))
    for _ in range(2):
        assert client.upload_image(str(scan), "3: Bauch ü") == {"image": "3: Bauch ü"}
    with refused(409, "stored already, as .*case_00001"):
        client.upload_image(str(studies / "case_00001.nii.gz"), "3: Bauch ü")
    with refused(409, "another scan has the name"):
        client.upload_image(store(tmp_path / "other.nii", small_ct(), np.diag([2, 2, 3, 1])), "3: Bauch ü")
    with refused(400, "the upload must number its segments"):
        client.save_label("3: Bauch ü", store(tmp_path / "a.nrrd", truth, affine, {"Segment0_LabelValue": "one"}))
    swapped = store(tmp_path / "label.nrrd", np.array([0, 2, 1], np.uint8)[truth], affine)
    names = [{"name": "Tumor", "idx": 1}, {"name": "kidney", "idx": 2}]
    client.save_label("3: Bauch ü", swapped, params={"label_info": names})
    assert_same_mask(client.download_label("3: Bauch ü", "final"), truth_of(data, "case_00005"))


def test_it_listens_on_loopback_alone(server, studies):
    bound = [line for line in (studies.parent / "addresses").read_text().splitlines() if "bind" in line]
    assert "socket.bind ('127.0.0.1', 0)" in bound and all("'127.0.0.1'" in each or "'::1'" in each for each in bound)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9"}, 200),
        ({"Host": "[::1]"}, 200),
        ({"Host": "annotate.example"}, 200),
        ({"Sec_Fetch_Site": "none"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "0.0.0.0"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site"}, 403),
        ({"Content_Length": "9000000000", "Content_Type": "multipart/form-data"}, 413),
        ({"Content_Length": "2000000"}, 413),
        ({"Transfer_Encoding": "chunked"}, 411),
    ],
)
def test_foreign_hosts_web_pages_and_huge_requests_are_refused(server, headers, status):
    assert ask(server, "GET", "/info/", **headers)[0] == status


def test_no_field_leads_out_of_the_studies_folder(client, server, studies, data, tmp_path):
    outside, label = str(data / "case_00005" / "imaging.nii.gz"), str(truth_of(data, "case_00000"))
    for image_id in (outside, outside.removesuffix(".nii.gz"), "../expected/case_00000_seg", "labels/final/case_00000"):
        with refused(404, "no scan with the id"):
            client.infer(MODEL, image_id, {})
        with refused(404, "no scan with the id"):
            client.save_label(image_id, label)
        with refused(404, "no label"):
            client.download_label(image_id, "final")
        with refused(400, "must be a file name"):
            client.upload_image(outside, image_id)
        assert ask(server, "GET", f"/datastore/image?image={image_id}")[0] == 404
    with refused(400, "takes only.*image"):
        client.infer(MODEL, "case_00000", {"image": outside})
    with refused(400, "result_extension must be"):
        client.infer(MODEL, "case_00000", {"result_extension": "/../x.nrrd"})
    with refused(400, "tag must be"):
        client.save_label("case_00000", label, tag="../..")
    with refused(404, "no session"):
        client.infer(MODEL, "case_00000", {}, session_id="../../..")
    assert ask(server, "DELETE", "/session/..")[0] == 404
    assert (studies / ".levelseg" / "server" / "temporary").exists()


def test_a_field_sent_twice_does_not_pass_a_path_off_as_an_upload(server, data, tmp_path):
    outside = shutil.copy(data / "case_00005" / "imaging.nii.gz", tmp_path)
    fields = ['name="file"; filename="a.nii"\r\n\r\nx', 'name="file"\r\n\r\n']
    for sent in (fields, fields[::-1], fields[1:]):
        body = "".join(f"--b\r\nContent-Disposition: form-data; {field}\r\n" for field in sent) + "--b--\r\n"
        path = f"/infer/{MODEL}?output=json&image={outside}"
        assert ask(server, "POST", path, body, Content_Type="multipart/form-data; boundary=b")[0] in (400, 404)
    assert Path(outside).exists()


@pytest.mark.parametrize("field", ["data file", "DataFile", "#" * 70_000 + "\ndata file"], ids=len)
def test_an_uploaded_header_cannot_name_another_file(client, data, tmp_path, field):
    store(tmp_path / "a.nhdr", *load(data / "case_00005" / "imaging.nii.gz"))
    header = (tmp_path / "a.nhdr").read_text().replace("data file: ", f"{field}: {tmp_path}/")
    (upload := tmp_path / "a.nrrd").write_text(header + "\n")
    for call in (
        lambda: client.infer(MODEL, "a", {}, file=str(upload)),
        lambda: client.upload_image(str(upload), "a"),
        lambda: client.save_label("case_00000", str(upload)),
        lambda: client.create_session(str(upload)),
    ):
        with refused(400, "holds its own voxels"):
            call()
    with refused(400, "must end in"):
        client.infer(MODEL, "a", {}, file=str(tmp_path / "a.nhdr"))


@pytest.mark.parametrize(
    "params",
    [
        {"loss": "$print(1)"},
        {"minutes": "$1"},
        {"max_epochs": -1},
        {"max_epochs": True},
        {"run": ["$1"]},
        {"gpus": "0"},
    ],
)
def test_a_request_sets_only_a_few_plain_values(client, params):
    with refused(400, next(iter(params))):
        client.train_start(MODEL, dict(params))
    with refused(400, next(iter(params))):
        client.train_start(None, {MODEL: params})
    with refused(400, "takes only"):
        client.infer(MODEL, "case_00000", dict(params))
    with refused(400, "takes only"):
        client.next_sample("random", dict(params))
    assert not client.train_status(check_if_running=True)


@pytest.mark.parametrize("path", ["/", "/docs", "/logs/", f"/model/{MODEL}", "/proxy/dicom/a", "/datastore/dataset"])
def test_endpoints_that_annotating_does_not_need_are_absent(server, path):
    assert ask(server, "GET", path)[0] == 404
    assert ask(server, "DELETE", "/datastore/image?id=case_00000")[0] == 405


def test_bad_input_gets_its_cause_and_leaves_nothing_behind(client, server, studies, data):
    label = str(truth_of(data, "case_00001"))
    with refused(400, "the upload must lie on the grid of case_00002.nii.gz"):
        client.save_label("case_00002", label)
    with refused(400, "the upload .*label map"):
        client.upload_image(label, "new")
    with refused(400, "named like a label map"):
        client.upload_image(str(studies / "case_00001.nii.gz"), "new_seg")
    with refused(400, "the upload cannot be read"):
        client.infer(MODEL, "new", {}, file=str(studies / "broken.nii.gz"))
    with refused(400, "broken.nii.gz: cannot be read"):
        client.infer(MODEL, "broken", {})
    with refused(404, "the model is called kidney_ct"):
        client.infer("spleen", "new", {}, file=label)
    with refused(400, "at most one file"):
        client.infer(MODEL, "case_00001", {}, label_in=label)
    with refused(400, "strategy must be one of"):
        client.next_sample("best", {})
    form = {"Content_Type": "application/x-www-form-urlencoded"}
    assert ask(server, "POST", f"/infer/{MODEL}?image=case_00001", "params={", **form)[0] == 400
    assert ask(server, "POST", f"/infer/{MODEL}?image=case_00001", "params=[1]", **form)[0] == 400
    assert ask(server, "POST", f"/train/{MODEL}", json.dumps([1]), Content_Type="application/json")[0] == 422
    wait_for(lambda: not list(studies.glob(".levelseg/server/temporary/*.*")), 10)
    assert not list(studies.glob("new*")) and not list(studies.glob("labels/final/case_00002*"))


def test_a_second_server_is_refused_the_folder_and_the_port(server, run, studies, tmp_path, capsys):
    assert levelseg("serve", run, studies, "--port", 0) == 2
    assert "another process is writing" in only_error(capsys)
    assert levelseg("serve", run, tmp_path, "--port", server.port) == 2
    assert "try another --port" in only_error(capsys)


def test_nothing_calls_out_even_in_training(client, studies):
    client.train_start(MODEL, {"minutes": 0, "max_epochs": 0, "loss": "baseline"})
    assert finished(client)["status"] == "DONE"
    assert [line for line in (studies.parent / "addresses").read_text().splitlines() if "bind" not in line] == []
