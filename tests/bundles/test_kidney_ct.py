import pytest
import torch
from monai.bundle import ConfigWorkflow, ckpt_export, verify_net_in_out

from levelseg import Segmenter
from levelseg.config.workflow import build
from levelseg.csv_files import read_csv
from levelseg.runs import Run
from tests.helpers import CONFIGS, TINY, bundle_command

REFERENCE = [CONFIGS / "train.yaml", CONFIGS / "reference.yaml"]
TINY_FILES = str([str(file) for file in (CONFIGS / "train.yaml", CONFIGS / "small.yaml", TINY)])


@pytest.mark.parametrize(("name", "kind"), [("train", "train"), ("inference", "infer")])
@pytest.mark.parametrize("stored", [False, True])
def test_it_has_monais_properties(run, stored, name, kind):
    workflow = ConfigWorkflow(str((run / "configs" if stored else CONFIGS) / f"{name}.yaml"), workflow_type=kind)
    workflow.initialize()
    assert workflow.check_properties() == []


@pytest.mark.parametrize("name", ["train", "inference"])
def test_the_network_fits_the_metadata(run, name):
    verify_net_in_out("network_def", str(run / "configs" / "metadata.json"), str(run / "configs" / f"{name}.yaml"))
    files = {"meta_file": str(CONFIGS / "metadata.json"), "config_file": str(CONFIGS / f"{name}.yaml")}
    smaller = {"_meta_#network_data_format#inputs#image#spatial_shape": [64, 32, 16]}
    verify_net_in_out("network_def", **files, **smaller)
    with pytest.raises(ValueError, match="output channel"):
        verify_net_in_out(
            "network_def", **files, **smaller, **{"_meta_#network_data_format#outputs#pred#num_channels": 2}
        )


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")
def test_a_run_exports_to_torchscript(run, tmp_path):
    ckpt_export(
        config_file=str(run / "configs" / "inference.yaml"), bundle_root=str(run), filepath=tmp_path / "model.ts"
    )
    image = torch.randn(1, 1, 24, 24, 16)
    torch.testing.assert_close(torch.jit.load(tmp_path / "model.ts")(image), Segmenter.load(run).network(image))


def test_reference_is_the_published_recipe():
    trainer = build(REFERENCE, {}, "train#trainer")
    assert sum(weight.numel() for weight in trainer.step.network.parameters()) == 29_682_143
    group = trainer.step.optimizer.param_groups[0]
    assert (group["lr"], group["momentum"], group["nesterov"], group["weight_decay"]) == (0.01, 0.99, True, 3e-5)
    assert trainer.step.loss.weights == {"cross_entropy": 1, "dice": 1, "lsf": 1e-3, "gac": 5e-6}
    gac = trainer.step.loss.losses["gac"]
    assert (gac.reduction, gac.padding_mode, trainer.step.precision) == ("sum", "zeros", "float32")
    schedule = trainer.limits.schedule(163)
    assert (schedule.epochs, schedule.steps_per_epoch, schedule.val_interval) == (1000, 163, 2)
    patch = trainer.patches.transform.transforms[0]
    assert (patch.size.tolist(), patch.foreground_prob, patch.mirror_axes) == ([160, 160, 80], 0, [])
    crop = trainer.validator.transform({"image": torch.ones(1, 300, 200, 90), "label": torch.ones(1, 300, 200, 90)})
    assert crop["image"].shape == (1, 256, 256, 128)
    assert (crop["image"].min().item(), crop["label"].min().item()) == (pytest.approx(-2.3407, abs=1e-4), 0)


def test_the_default_gac_term_does_not_grow_with_patch_or_batch():
    loss = build([CONFIGS / "train.yaml"], {}, "loss_function")
    scores, labels = torch.randn(1, 3, 8, 8, 8), torch.randint(3, (1, 1, 8, 8, 8))
    larger = (torch.cat([each, each.flip(2)], 2).repeat(3, 1, 1, 1, 1) for each in (scores, labels))
    torch.testing.assert_close(loss.terms(*larger)["gac"], loss.terms(scores, labels)["gac"])


def test_the_bundle_command_trains_as_levelseg_does_and_evaluates(data, short_run, tmp_path):
    run, places = tmp_path / "run", ["--dataset_dir", data, "--output_dir"]
    options = ["--loss", "baseline", "--weight_decay", "1e-2", "--mixed_precision", "true"]
    assert bundle_command("run", "training", "--config_file", TINY_FILES, *places, run, *options).returncode == 0
    assert Run(run).history() == Run(short_run).history()
    files = str([str(run / "configs" / f"{name}.yaml") for name in ("inference", "evaluate")])
    assert bundle_command("run", "evaluation", "--config_file", files, *places, tmp_path / "out").returncode == 0
    assert len(read_csv(tmp_path / "out" / "cases.csv")) == 6


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        ("training", ["--max_epoch", 3], "unknown config key: max_epoch; did you mean max_epochs?"),
        ("training", ["--cache_dir", "2024_01"], "type it as --cache_dir \"'2024_01'\""),
        ("training", ["--fold", 9], "fold must be 0 to 4"),
        ("training", ["--overlap", 2], "overlap must be"),
        ("trainig", [], "did you mean training?"),
        ("train", [], "train is a section"),
    ],
)
def test_the_bundle_command_refuses_in_one_line(data, tmp_path, step, options, message):
    places = ["--dataset_dir", data, "--output_dir", "run"]
    result = bundle_command("run", step, "--config_file", TINY_FILES, *places, *options, cwd=tmp_path)
    assert (result.returncode, "Traceback" in result.stderr, list(tmp_path.iterdir())) == (2, False, [])
    assert message in result.stderr.splitlines()[-1]
