"""The stored models were trained on phantoms by nnU-Net 2.8.1, which also gave their logits and masks."""

import json
import shutil

import nibabel as nib
import numpy as np
import pytest
import torch

from levelseg import Segmenter
from levelseg.evaluation.dice import dice
from levelseg.files import read_json
from levelseg.hashes import file_digest
from levelseg.inference import EvenWindowInferer, LocatingInferer
from levelseg.nnunet.labels import Labels
from levelseg.phantoms import make_phantom
from levelseg.runs import Run
from tests.helpers import ROOT, levelseg, only_error, voxels, weights

STORED = ROOT / "tests" / "stored" / "nnunet"
SCAN = STORED / "scan.nii.gz"


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    root = tmp_path_factory.mktemp("imported")
    for name in ("plain", "residual"):
        assert levelseg("import-nnunet", STORED / name, root / name) == 0
    return root


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(STORED / "plain", tmp_path / "model")


def edit(file, change):
    content = read_json(file) if file.suffix == ".json" else torch.load(file, weights_only=False)
    change(content)
    file.write_text(json.dumps(content)) if file.suffix == ".json" else torch.save(content, file)


def cut_down(plans):
    return plans["configurations"]["cut_down"]


def logits_of(run, name="plain"):
    with torch.no_grad():
        image = torch.from_numpy(np.load(STORED / name / "logits.npz")["image"])
        return Segmenter.load(run).network(image)


@pytest.mark.parametrize("name", ["plain", "residual"])
def test_it_gives_nnunets_logits_and_mask_however_the_scan_is_stored(name, imported):
    logits = logits_of(imported / name, name)
    logits = logits.diff(dim=1) if name == "residual" else logits  # It has nested regions.
    np.testing.assert_allclose(logits, np.load(STORED / name / "logits.npz")["logits"], atol=1e-4)
    segmenter, theirs = Segmenter.load(imported / name, precision="float32"), nib.load(STORED / name / "mask.nii.gz")
    for order in ([[0, 1], [1, 1], [2, 1]], [[2, -1], [0, 1], [1, -1]]):
        ours, expected = segmenter(nib.load(SCAN).as_reoriented(order)).array, theirs.as_reoriented(order).get_fdata()
        assert np.count_nonzero(expected) > 1000 and np.count_nonzero(ours != expected) < 0.005 * np.count_nonzero(
            expected
        )


@pytest.mark.parametrize("name", ["plain", "residual"])
def test_its_mask_is_nnunets_in_the_default_precision(name, imported, either_cpu):
    ours, theirs = Segmenter.load(imported / name, device="cpu")(SCAN).array, voxels(STORED / name / "mask.nii.gz")
    assert dice(ours > 0, theirs > 0) > 0.98


def test_regions_become_labels(imported):
    scheme = Segmenter.load(imported / "residual").label_scheme
    assert scheme.names == ["background", "kidney_only", "tumour"]
    assert scheme.region_values == {"kidney": [1, 2], "tumour": [2]}
    assert "kidney_only" in scheme.paired and scheme.dicom_codes["kidney_only"] == scheme.dicom_codes["kidney"]


def test_the_best_class_is_what_nnunet_paints_where_its_regions_agree(tmp_path):
    regions = {"background": 0, "kidney": [1, 2, 3], "vein": 4, "masses": [2, 3], "tumour": 2}
    content = {"channel_names": {"0": "CT"}, "labels": regions, "regions_class_order": [1, 4, 3, 2]}
    (tmp_path / "dataset.json").write_text(json.dumps(content))
    head = Labels(tmp_path).with_class_head({"head.weight": torch.eye(4), "head.bias": torch.zeros(4)})
    values = torch.arange(500) % 5
    is_in = torch.stack([torch.isin(values, torch.tensor(each)) for each in list(regions.values())[1:]])
    logits = (2 * is_in - 1) * (0.01 + 9 * torch.rand(4, 500, generator=torch.Generator().manual_seed(0)))
    assert torch.equal((head["head.weight"] @ logits + head["head.bias"][:, None]).argmax(0), values)


def test_folds_are_averaged_and_one_can_be_chosen(model, tmp_path):
    shutil.copytree(model / "fold_0", model / "fold_3")
    edit(model / "fold_3" / "checkpoint_final.pth", lambda c: c["network_weights"]["decoder.seg_layers.1.bias"].add_(2))
    first = np.load(STORED / "plain" / "logits.npz")["logits"]
    for shift, words in ((1, [model]), (2, [model, "--fold", 3]), (0, [model / "fold_0"])):
        assert levelseg("import-nnunet", *words, tmp_path / str(shift)) == 0
        np.testing.assert_allclose(logits_of(tmp_path / str(shift)), first + shift, atol=1e-4)


def test_plans_from_before_version_2_3_give_the_same_network(model, imported, tmp_path):
    def as_old(plans):
        sizes = cut_down(plans)["architecture"]["arch_kwargs"]
        for configuration in plans["configurations"].values():
            configuration.pop("architecture", None)
        cut_down(plans).update(UNet_class_name="PlainConvUNet", UNet_base_num_features=6, unet_max_num_features=8)
        cut_down(plans).update(conv_kernel_sizes=sizes["kernel_sizes"], pool_op_kernel_sizes=sizes["strides"])
        cut_down(plans).update(n_conv_per_stage_encoder=[2] * 3, n_conv_per_stage_decoder=[2] * 2)

    edit(model / "plans.json", as_old)
    assert levelseg("import-nnunet", model, tmp_path / "run") == 0
    assert torch.equal(logits_of(tmp_path / "run"), logits_of(imported / "plain"))


def test_without_validation_masks_the_axes_must_be_told(model, imported, tmp_path, capsys):
    shutil.rmtree(model / "fold_0" / "validation")
    assert levelseg("import-nnunet", model, tmp_path / "run") == 2 and "--like SCAN" in only_error(capsys)
    assert levelseg("import-nnunet", model, tmp_path / "run", "--like", SCAN) == 0
    assert Run(tmp_path / "run").inference_config.read_text() == Run(imported / "plain").inference_config.read_text()


class Harmful:
    def __reduce__(self):
        return print, ("it ran",)


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("dataset.json", lambda c: c["channel_names"].update({"1": "PET"}), "one channel, a CT, but has CT, PET"),
        ("dataset.json", lambda c: c.update(labels={"a": [1, 3], "b": [2, 3]}, regions_class_order=[1, 2]), "nested"),
        ("dataset.json", lambda c: c.pop("labels"), "it lacks 'labels'"),
        ("plans.json", lambda c: cut_down(c).update(patch_size=[24, 24]), "cut_down is 2D"),
        ("plans.json", lambda c: cut_down(c).update(previous_stage="3d_lowres"), "cascade's second stage"),
        ("plans.json", lambda c: cut_down(c).update(normalization_schemes=["ZScoreNormalization"]), "ZScore"),
        ("plans.json", lambda c: cut_down(c).update(resampling_fn_data="resample_torch_fornnunet"), "resample_torch"),
        ("plans.json", lambda c: cut_down(c).update(spacing=["$print('it ran')", 1, 1]), "not as nnU-Net v2 writes"),
        ("plans.json", lambda c: cut_down(c)["architecture"].update(network_class_name="a.Primus"), "is Primus"),
        ("plans.json", lambda c: cut_down(c)["architecture"]["arch_kwargs"].update(nonlin="torch.nn.GELU"), "is GELU"),
        ("plans.json", lambda c: cut_down(c)["architecture"]["arch_kwargs"].update(n_conv_per_stage=3), "does not fit"),
        ("fold_0/checkpoint_final.pth", lambda c: c.update(trainer_name="MyTrainer"), "is from MyTrainer"),
        ("fold_0/checkpoint_final.pth", lambda c: c.update(logging=Harmful()), "holds more than tensors"),
    ],
)
def test_what_cannot_be_converted_is_refused_by_name(file, change, cause, model, tmp_path, capsys):
    edit(model / file, change)
    assert levelseg("import-nnunet", model, tmp_path / "run") == 1
    printed = capsys.readouterr()
    assert cause in printed.err and "it ran" not in printed.out and not (tmp_path / "run").exists()


def test_a_labels_name_stays_text(model, tmp_path):
    labels = {"background": 0, "Left kidney (all)": [1, 2], "$print('x')": 2, "ignore": 3}
    model = shutil.copytree(STORED / "residual", tmp_path / "residual")
    edit(model / "dataset.json", lambda content: content.update(labels=labels))
    assert levelseg("import-nnunet", model, tmp_path / "run") == 0
    assert Segmenter.load(tmp_path / "run").label_scheme.names == ["background", "left_kidney_all_only", "print_x"]


def test_it_fine_tunes_with_our_losses_and_exports(imported, data, tmp_path, either_cpu):
    run, options = imported / "residual", ["--max_steps", 3, "--localiser_steps", 0, "--device", "cpu"]
    assert levelseg("train", run, data, tmp_path / "tuned", "--init", run, "--loss", "lsf_gac", *options) == 0
    before, after = (weights(each)["folds.0.head.weight"] for each in (run, tmp_path / "tuned"))
    assert 0 < (after - before).abs().max() < 0.05 and "train_term_gac" in Run(tmp_path / "tuned").history()[0]
    assert read_json(tmp_path / "tuned" / "validation" / "summary.json")["mean"]["dice_kidney"] > 0.5
    assert levelseg("export", run, tmp_path / "model.zip") == 0
    assert "by nnU-Net" in (tmp_path / "model.zip.md").read_text()
    assert levelseg("export", tmp_path / "tuned", tmp_path / "tuned.zip") == 0
    assert "held out only if" in (tmp_path / "tuned.zip.md").read_text()
    assert levelseg("compare", run, tmp_path / "tuned", "--output", tmp_path / "comparison") == 1


def test_an_import_is_not_trained_from_random_weights_and_takes_several_gpus(imported, data, tmp_path, capsys):
    assert levelseg("train", imported / "plain", data, tmp_path / "new") == 2 and "add --init" in only_error(capsys)
    assert levelseg("train", imported / "plain", data, tmp_path / "new", "--recipe", "multi_gpu_train") == 2
    assert "started by torchrun" in only_error(capsys)


def test_an_import_is_given_a_localiser_with_one_sweep_of_each_scan(imported, tmp_path, monkeypatch):
    run, swept, sweep = shutil.copytree(imported / "plain", tmp_path / "run"), [], EvenWindowInferer.__call__
    monkeypatch.setattr(EvenWindowInferer, "__call__", lambda *words: swept.append(None) or sweep(*words))
    monkeypatch.setattr(LocatingInferer, "find", lambda _, image, __: [tuple(map(slice, [0] * 3, image.shape[2:]))])
    assert levelseg("localise", run, SCAN, "--localiser_steps", 1) == 0 and len(swept) == 1
    mask = Segmenter.load(run)(SCAN)
    assert mask.mode == "located" and dice(mask.array > 0, voxels(STORED / "plain" / "mask.nii.gz") > 0) > 0.98


def test_unlabelled_scans_give_a_run_its_localiser(run, tmp_path, capsys):
    run, scans = shutil.copytree(run, tmp_path / "run"), tmp_path / "scans"
    for number in range(4):
        make_phantom(number, spacing_mm=(5, 5, 6)).save(scans / str(number))
        (scans / str(number) / "segmentation.nii.gz").unlink()
    (scans / "broken.nii.gz").write_bytes(b"broken")
    before = {file: file_digest(file) for file in run.rglob("*") if file.is_file()}
    assert levelseg("localise", run, scans, "--localiser_steps", 1) == 1 and "is left as it was" in only_error(capsys)
    assert before == {file: file_digest(file) for file in run.rglob("*") if file.is_file()}
    assert levelseg("localise", run, scans, "--localiser_steps", 150) == 0
    assert "Passing over" in capsys.readouterr().out
    assert levelseg("segment", run, scans / "3", tmp_path / "out") == 0
    swept = Segmenter.load(run, mode="sweep")(scans / "3" / "imaging.nii.gz").array
    assert Segmenter.load(run)(scans / "3" / "imaging.nii.gz").mode == "located"
    assert dice(voxels(tmp_path / "out" / "imaging_seg.nii.gz") > 0, swept > 0) > 0.98
