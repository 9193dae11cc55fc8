"""nnU-Net v2's preprocessing and trainer, as a peer in the training benchmark.

Run it with the Python of the environment that nnunet_env.sh creates, and nnU-Net's three folders in the environment.
"""

import argparse
import copy
import json
import os
import time
from pathlib import Path
from typing import Any

import torch
from nnunet import DATASET, PLANS
from nnunetv2.experiment_planning.plan_and_preprocess_api import extract_fingerprint_dataset, preprocess_dataset
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

NAME = PLANS["dataset_name"]
INTENSITIES = "foreground_intensity_properties_per_channel"
CORES = os.cpu_count() or 1


def configuration(name: str, widths: list[int] | None = None, **changes: Any) -> dict[str, Any]:
    content = copy.deepcopy(PLANS["configurations"]["3d_fullres"]) | {"data_identifier": name, "batch_dice": True}
    if widths:
        stages = len(widths)
        content["architecture"]["arch_kwargs"] |= {
            "n_stages": stages,
            "features_per_stage": widths,
            "kernel_sizes": [[3, 3, 3]] * stages,
            "strides": [[1, 1, 1], *[[2, 2, 2]] * (stages - 1)],
            "n_conv_per_stage": [2] * stages,
            "n_conv_per_stage_decoder": [2] * (stages - 1),
        }
    return content | changes


CONFIGURATIONS = {
    "published": configuration("published", batch_size=1),
    "cut_down": configuration("cut_down", [16, 32, 64, 128], batch_size=2, spacing=[3, 3, 3], patch_size=[32, 64, 64]),
}


def lay_out(case_list: Path) -> None:
    """The cases of a list of levelseg's, with its fold 0 held out."""
    cases = json.loads(case_list.read_text())
    raw, preprocessed = (Path(os.environ[f"nnUNet_{part}"], NAME) for part in ("raw", "preprocessed"))
    for folder in (raw / "imagesTr", raw / "labelsTr", preprocessed):
        folder.mkdir(parents=True)
    for case in cases:
        (raw / "imagesTr" / f"{case['case']}_0000.nii.gz").symlink_to(case["image"])
        (raw / "labelsTr" / f"{case['case']}.nii.gz").symlink_to(case["label"])
    held_out = [case["case"] for case in cases if case["fold"] == 0]
    files = {
        raw / "dataset.json": DATASET | {"numTraining": len(cases)},
        preprocessed / "dataset.json": DATASET | {"numTraining": len(cases)},
        preprocessed / "dataset_fingerprint.json": {},
        preprocessed / "splits_final.json": [
            {"train": [case["case"] for case in cases if case["case"] not in held_out], "val": held_out}
        ],
    }
    for file, content in files.items():
        file.write_text(json.dumps(content))


def prepare(name: str) -> None:
    """The published plan is given whole. The cut-down one takes its intensities from the data, as is usual."""
    plans = PLANS | {"configurations": CONFIGURATIONS}
    if name == "cut_down":
        fingerprint = extract_fingerprint_dataset(1, num_processes=min(CORES, 4), clean=True, verbose=False)
        plans[INTENSITIES] = fingerprint[INTENSITIES]
    plans_file().write_text(json.dumps(plans))
    preprocess_dataset(1, configurations=[name], num_processes=[min(CORES, 4)])


def plans_file() -> Path:
    return Path(os.environ["nnUNet_preprocessed"], NAME, "nnUNetPlans.json")  # noqa: SIM112


def start_trainer(name: str, device: str) -> nnUNetTrainer:
    torch.set_num_threads(CORES if device == "cpu" else 1)  # As nnUNetv2_train does.
    torch.backends.cudnn.benchmark = True
    plans = json.loads(plans_file().read_text()) | {"continue_training": False}
    trainer = nnUNetTrainer(plans, name, 0, DATASET, torch.device(device))
    trainer.enable_deep_supervision = name != "published"  # The published network has none.
    trainer.on_train_start()
    trainer.on_train_epoch_start()
    return trainer


def time_steps(device: str, warm_up: int, steps: int) -> None:
    trainer = start_trainer("published", device)
    for number in range(warm_up + steps):
        if number == warm_up:
            started = time.perf_counter()
        trainer.train_step(next(trainer.dataloader_train))
    print(f"seconds {time.perf_counter() - started:.3f}", flush=True)
    trainer.on_train_end()


def train(seconds: float) -> None:
    """All of the time goes to steps, and the learning rate runs its whole course in it. Then it segments fold 0."""
    trainer = start_trainer("cut_down", "cpu")
    started, steps = time.perf_counter(), 0
    while (share := (time.perf_counter() - started) / seconds) < 1:
        trainer.lr_scheduler.step(share * trainer.num_epochs)
        trainer.train_step(next(trainer.dataloader_train))
        steps += 1
    trainer.on_train_end()
    trainer.inference_allowed_mirroring_axes = None  # As for ours. It would take longer than the training.
    trainer.perform_actual_validation()
    print(f"steps {steps}\nmasks {trainer.output_folder}/validation", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("lay_out").add_argument("case_list", type=Path)
    commands.add_parser("prepare").add_argument("configuration", choices=CONFIGURATIONS)
    commands.add_parser("train").add_argument("seconds", type=float)
    timing = commands.add_parser("steps")
    timing.add_argument("device")
    timing.add_argument("warm_up", type=int)
    timing.add_argument("steps", type=int)
    args = parser.parse_args()
    if args.command == "lay_out":
        lay_out(args.case_list)
    elif args.command == "prepare":
        prepare(args.configuration)
    elif args.command == "train":
        train(args.seconds)
    else:
        time_steps(args.device, args.warm_up, args.steps)


if __name__ == "__main__":
    main()
