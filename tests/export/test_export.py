import shutil
import zipfile

import monai.bundle
import numpy as np
import pytest
import torch
import yaml

from levelseg import Segmenter
from levelseg.export import onnx_file
from levelseg.files import read_json
from tests.frames.helpers import STORED_RUN
from tests.helpers import ROOT, levelseg, only_error


def assert_tells_nothing_of(run, content):
    cases = [case for part in read_json(run / "split.json").values() for case in part]
    secrets = [case[key] for case in cases for key in ("name", "content")] + read_json(run / "run.json")["trained_on"]
    for secret in (*secrets, str(run.parents[1]), str(ROOT), "site-packages"):
        assert secret.encode() not in content


def test_a_zipped_bundle_loads_in_monai_and_segments_as_the_run_does(run, data, tmp_path):
    assert levelseg("export", run, tmp_path / "kidneys.zip", "--data", "Phantoms <b>", "--licence", "CC0") == 0
    with zipfile.ZipFile(tmp_path / "kidneys.zip") as archive:
        assert_tells_nothing_of(run, b"".join(archive.read(name) + name.encode() for name in archive.namelist()))
        archive.extractall(tmp_path)
    card, dice = (tmp_path / "kidneys.zip.md").read_text(), read_json(run / "validation" / "summary.json")["mean"]
    assert card == (tmp_path / "kidneys" / "MODEL_CARD.md").read_text()
    assert levelseg("export", tmp_path / "kidneys", tmp_path / "again.zip") == 0
    assert (tmp_path / "again.zip.md").read_text() == card
    for words in ("Research use only", r"Phantoms \<b\>", "Weights: CC0", "4 scans, with 2 held out", "400 steps"):
        assert words in card
    assert f"dice kidney and tumour: {dice['dice_kidney_and_tumour']:.3f}" in card
    ours, network = Segmenter.load(run), monai.bundle.load("kidneys", bundle_dir=tmp_path, workflow_type="inference")
    torch.testing.assert_close(network.state_dict(), ours.network.state_dict())
    scan = data / "case_00000" / "imaging.nii.gz"
    np.testing.assert_array_equal(Segmenter.load(tmp_path / "kidneys")(scan), ours(scan))
    assert (
        levelseg("train", tmp_path / "kidneys", data, tmp_path / "on", "--init", tmp_path / "kidneys", "--max_steps", 1)
        == 0
    )


@pytest.mark.parametrize("kind", ["scans", "frames"])
def test_onnx_gives_pytorchs_logits_for_any_batch(kind, run, tmp_path):
    onnx, onnxruntime = map(pytest.importorskip, ("onnx", "onnxruntime"))
    source = run if kind == "scans" else STORED_RUN
    file = tmp_path / "model.onnx"
    assert levelseg("export", source, file) == 0
    assert_tells_nothing_of(source, file.read_bytes())
    assert onnx.load(file).doc_string == (tmp_path / "model.onnx.md").read_text()
    images = torch.randn(3, 1, 64, 48, 32) if kind == "scans" else torch.rand(3, 3, 64, 64) * 255
    (logits,) = onnxruntime.InferenceSession(file).run(None, {"image": images.numpy()})
    with torch.no_grad():
        np.testing.assert_allclose(logits, Segmenter.load(source).network.eval()(images), atol=2e-3)


def test_a_graph_that_gives_other_logits_is_not_written(tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    traced = onnx_file._traced
    monkeypatch.setattr(onnx_file, "_traced", lambda _, images: traced(torch.nn.Conv3d(1, 2, 1).eval(), images))
    with pytest.raises(Exception, match="would differ from PyTorch's"):
        onnx_file.write_onnx(torch.nn.Conv3d(1, 2, 1), [4, 4, 4], False, tmp_path / "model.onnx", "")
    assert not list(tmp_path.iterdir())


def test_a_local_path_is_cleared_or_refused_and_no_file_is_replaced(tmp_path, capsys):
    run = shutil.copytree(STORED_RUN, tmp_path / "run")
    config = yaml.safe_load((file := run / "configs" / "train.yaml").read_text())
    file.write_text(yaml.safe_dump(config := config | {"encoder_weights": "/home/someone/resnet.pth"}))
    assert levelseg("export", run, tmp_path / "a.zip") == 0 and b"someone" not in (tmp_path / "a.zip").read_bytes()
    assert levelseg("export", run, tmp_path / "a.zip") == 2 and "already exists" in only_error(capsys)
    file.write_text(yaml.safe_dump(config | {"lsf_weight": "$float(open('/home/someone/weight').read())"}))
    assert levelseg("export", run, tmp_path / "b.zip") == 1 and "lsf_weight holds the local path" in only_error(capsys)
    file.write_text(yaml.safe_dump(config | {"lsf_weight": "$float(open('patients/7/weight.txt').read())"}))
    assert levelseg("export", run, tmp_path / "b.zip") == 1 and not list(tmp_path.glob("b.*"))
