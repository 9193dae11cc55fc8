from benchmarks.label_server import SLICER, Server
from levelseg import Segmenter
from levelseg.hashes import file_digest
from levelseg.runs import Run
from tests.helpers import ROOT, levelseg
from tests.serving.helpers import assert_same_mask, finished, studies_of


def test_a_model_from_nnunet_is_served_and_retrained(data, tmp_path):
    run = tmp_path / "run"
    assert levelseg("import-nnunet", ROOT / "tests" / "stored" / "nnunet" / "residual", run) == 0
    studies = studies_of(data, tmp_path / "studies", labelled=range(3), unlabelled=[3])
    Segmenter.load(run)(studies / "case_00003.nii.gz").save(expected := tmp_path / "expected.nii.gz")
    with Server.of(run, studies, "--max_steps", 2, "--localiser_steps", 0) as server:
        client = server.client()
        assert client.next_sample("uncertainty", {})["id"] == "case_00003"
        assert_same_mask(client.infer("nnunet", "case_00003", dict(SLICER))[0], expected)
        client.train_start("nnunet", {"loss": "edge"})
        verdict = finished(client)["result"]
    assert verdict["dice_before"] > 0.3 and abs(verdict["dice"] - verdict["dice_before"]) < 0.1
    assert Run(studies / "models" / "round_1").record()["init_weights"] == file_digest(Run(run).weights)
