import pytest
import torch
from hypothesis import HealthCheck, settings

from levelseg.phantoms import make_phantom
from tests.helpers import train

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")


@pytest.fixture(params=[True, False], ids=["bfloat16", "float32"])
def either_cpu(request, monkeypatch):
    """The default precision follows the processor, and a test must not."""
    monkeypatch.setattr("levelseg.devices._cpu_has_bfloat16", lambda: request.param)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Six tiny phantoms, of which fold 0 holds the first and the last."""
    root = tmp_path_factory.mktemp("data")
    for number in range(6):
        make_phantom(number, spacing_mm=(5, 5, 6)).save(root / f"case_{number:05}")
    return root


@pytest.fixture(scope="session")
def run(data, tmp_path_factory):
    """A run that finds most of the kidneys. Tests must not change it."""
    root = tmp_path_factory.mktemp("runs") / "trained"
    assert train(data, root, "--max_epochs", 4, "--steps_per_epoch", 100, "--val_interval", 2) == 0
    return root


@pytest.fixture(scope="session")
def short_run(data, tmp_path_factory):
    root = tmp_path_factory.mktemp("runs") / "short"
    assert train(data, root, "--loss", "baseline") == 0
    return root
