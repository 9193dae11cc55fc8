import pytest

from benchmarks.label_server import SLICER
from benchmarks.peers.stock_label import stock_server
from tests.helpers import levelseg
from tests.serving.helpers import assert_same_mask, studies_of


@pytest.mark.slow
def test_monai_labels_own_bundle_app_gives_the_same_masks(data, run, tmp_path):
    studies = studies_of(data, tmp_path / "studies", labelled=[], unlabelled=range(6))  # In six axis orders.
    assert levelseg("segment", run, studies, tmp_path / "expected") == 0
    with stock_server(run, studies, tmp_path / "app") as server:
        assert server.client().info()["models"]["bundle"]["labels"] == {"kidney": 1, "tumour": 2}
        for name in (f"case_{number:05}" for number in range(6)):
            for params in (SLICER, {}):
                mask, _ = server.client().infer("bundle", name, dict(params))
                assert_same_mask(mask, tmp_path / "expected" / f"{name}_seg.nii.gz")
