"""Models that nnU-Net itself plans and trains, and its own logits and masks from them, to hold imports to.

Run it with the Python of the environment that nnunet_env.sh creates, and nnU-Net's three folders in the environment.
"""

import argparse
import copy
import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
from nnunet import DATASET
from nnunet_training import NAME, lay_out
from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

PLANNERS = {"plain": "ExperimentPlanner", "residual": "nnUNetPlannerResEncM"}
REGIONS = {"labels": {"background": 0, "kidney": [1, 2], "tumour": 2}, "regions_class_order": [1, 2]}


def cut_down(full: dict[str, Any], widths: list[int], spacing_mm: list[float], patch: list[int]) -> dict[str, Any]:
    """The planned network with fewer and narrower stages, on a coarser grid."""
    architecture, stages = copy.deepcopy(full["architecture"]), len(widths)
    settings = architecture["arch_kwargs"]
    depths = next(key for key in ("n_conv_per_stage", "n_blocks_per_stage") if key in settings)
    settings |= {
        "n_stages": stages,
        "features_per_stage": widths,
        depths: [min(2, n) for n in settings[depths][:stages]],
    }
    settings |= {"kernel_sizes": [[3, 3, 3]] * stages, "strides": [[1, 1, 1], [1, 2, 2], *[[2, 2, 2]] * (stages - 2)]}
    settings["n_conv_per_stage_decoder"] = settings["n_conv_per_stage_decoder"][: stages - 1]
    own = {"data_identifier": "cut_down", "spacing": spacing_mm, "patch_size": patch, "batch_size": 2}
    return {"inherits_from": "3d_fullres", **own, "architecture": architecture}


def train(arguments: argparse.Namespace) -> None:
    lay_out(arguments.case_list)
    dataset = DATASET | (REGIONS if arguments.regions else {})
    dataset |= {"overwrite_image_reader_writer": arguments.reader} if arguments.reader else {}
    raw, preprocessed = (Path(os.environ[f"nnUNet_{part}"], NAME) for part in ("raw", "preprocessed"))
    for file in (raw / "dataset.json", preprocessed / "dataset.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | dataset))
    planning.extract_fingerprint_dataset(1, num_processes=1, clean=True, verbose=False)
    name = planning.plan_experiments([1], PLANNERS[arguments.encoder])
    plans = json.loads((file := preprocessed / f"{name}.json").read_text())
    sizes = arguments.widths, arguments.spacing_mm, arguments.patch
    plans["configurations"]["cut_down"] = cut_down(plans["configurations"]["3d_fullres"], *sizes)
    file.write_text(json.dumps(plans))
    planning.preprocess_dataset(1, name, configurations=["cut_down"], num_processes=[1])
    torch.manual_seed(0)
    trainer = nnUNetTrainer(plans | {"continue_training": False}, "cut_down", 0, dataset, torch.device("cpu"))
    trainer.num_epochs, trainer.num_val_iterations_per_epoch = 10, 1
    trainer.initial_lr = 0.05  # At its own rate, so few steps leave every mask empty.
    trainer.num_iterations_per_epoch = arguments.steps // trainer.num_epochs
    trainer.run_training()
    trainer.inference_allowed_mirroring_axes = None
    trainer.perform_actual_validation()
    shutil.copytree(trainer.output_folder_base, arguments.model)


def write_logits(arguments: argparse.Namespace) -> None:
    """Of one patch of noise, which is saved with them."""
    predictor = nnUNetPredictor(use_mirroring=False, device=torch.device("cpu"))
    predictor.initialize_from_trained_model_folder(str(arguments.model), use_folds=(0,))
    size = arguments.patch or predictor.configuration_manager.patch_size
    image = torch.randn(1, 1, *size, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        np.savez_compressed(arguments.file, image=image.numpy(), logits=predictor.network.eval()(image).numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    (training := commands.add_parser("train")).set_defaults(run=train)
    training.add_argument("case_list", type=Path)
    training.add_argument("model", type=Path)
    training.add_argument("encoder", choices=PLANNERS)
    training.add_argument("--regions", action="store_true")
    training.add_argument("--reader")
    training.add_argument("--steps", type=int, default=300)
    training.add_argument("--widths", type=int, nargs="+", default=[8, 16, 32, 32])
    training.add_argument("--spacing_mm", type=float, nargs=3, default=[6, 4, 4])
    training.add_argument("--patch", type=int, nargs=3, default=[16, 40, 40])
    (logits := commands.add_parser("logits")).set_defaults(run=write_logits)
    logits.add_argument("model", type=Path)
    logits.add_argument("file", type=Path)
    logits.add_argument("--patch", type=int, nargs=3)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
