"""Models that nnU-Net itself plans and trains, and its own logits from them, to hold imports to.

Two cores cannot train the planned network. So nnU-Net trains one that differs only in its widths, and that is padded
with zero channels: the same masks, at the planned network's cost.

Run it with the Python of the environment that nnunet_env.sh creates, and nnU-Net's three folders in the environment.
"""

import argparse
import copy
import json
import os
import shutil
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from nnunet import DATASET
from nnunet_mending import ROUNDS, STEPS_A_ROUND, mend
from nnunet_training import NAME, lay_out
from nnunetv2.experiment_planning import plan_and_preprocess_api as planning
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer
from nnunetv2.training.nnUNetTrainer.variants.data_augmentation.nnUNetTrainerNoDA import nnUNetTrainerNoDA
from nnunetv2.training.nnUNetTrainer.variants.optimizer.nnUNetTrainerAdam import nnUNetTrainerVanillaAdam
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

PLANNERS = {"plain": "ExperimentPlanner", "residual": "nnUNetPlannerResEncM"}
PLANNED = "3d_fullres"
# A residual block has a layer on its shortcut only where the width changes. The last widths change where the plan's do.
FIRST_WIDTHS, LAST_WIDTHS = [8, 16, 32, 32, 32, 32], [8, 16, 32, 40, 48, 48]


class Phase(NamedTuple):
    widths: list[int]
    changes: dict[str, Any]
    steps: int
    rate: float
    foreground_share: float = 0.6
    cross_entropy_weight: float = 1


# The first patches are small. The others are as planned, since instance norm's statistics depend on their size.
# In a batch of one, Dice does not mind a false kidney where there is no true one, so cross-entropy must.
PHASES = [
    Phase(FIRST_WIDTHS, {"patch_size": [32, 128, 128]}, 1100, 0.006),
    Phase(FIRST_WIDTHS, {}, 250, 0.003),
    Phase(LAST_WIDTHS, {}, 400, 0.004, 0.25, 20),
]
MENDING = Phase(LAST_WIDTHS, {}, ROUNDS * STEPS_A_ROUND, 0.002, cross_entropy_weight=100)


def train(arguments: argparse.Namespace) -> None:
    lay_out(arguments.case_list)
    planning.extract_fingerprint_dataset(1, num_processes=1, clean=True, verbose=False)
    name = planning.plan_experiments([1], PLANNERS[arguments.encoder])
    planning.preprocess_dataset(1, name, configurations=[PLANNED], num_processes=[1])
    plans = json.loads(Path(os.environ["nnUNet_preprocessed"], NAME, f"{name}.json").read_text())  # noqa: SIM112
    os.environ["nnUNet_n_proc_DA"] = "0"  # noqa: SIM112
    torch.manual_seed(0)
    trainer = None
    for phase in PHASES:
        trainer = start_trainer(_narrowed(plans, phase), phase, trainer and trainer.network.state_dict())
        trainer.run_training()
    mend(start_trainer(_narrowed(plans, MENDING), MENDING, trainer.network.state_dict()))
    keep(Path(trainer.output_folder_base), plans, arguments.model)


def _narrowed(plans: dict[str, Any], phase: Phase) -> dict[str, Any]:
    plans = copy.deepcopy(plans)
    plans["configurations"][PLANNED] |= phase.changes | {"batch_size": 1}
    plans["configurations"][PLANNED]["architecture"]["arch_kwargs"]["features_per_stage"] = phase.widths
    return plans | {"continue_training": False}


def start_trainer(plans: dict[str, Any], phase: Phase, weights: dict[str, torch.Tensor] | None) -> nnUNetTrainer:
    """With nnU-Net's Adam and no augmentation, as its usual recipe leaves every mask empty in so few steps."""
    trainer = nnUNetTrainerNoDA(plans, PLANNED, "all", DATASET, torch.device("cpu"))
    trainer.configure_optimizers = partial(nnUNetTrainerVanillaAdam.configure_optimizers, trainer)
    trainer.probabilistic_oversampling, trainer.oversample_foreground_percent = True, phase.foreground_share
    trainer.num_iterations_per_epoch, trainer.num_val_iterations_per_epoch = 25, 1
    trainer.initial_lr, trainer.num_epochs = phase.rate, phase.steps // trainer.num_iterations_per_epoch
    trainer.initialize()
    trainer.loss.loss.weight_ce = phase.cross_entropy_weight
    if weights:
        trainer.network.load_state_dict(_widened(weights, trainer.plans_manager))
    trainer.network.forward = torch.autocast("cpu")(trainer.network.forward)
    trainer.network.register_forward_hook(lambda _, __, outputs: [output.float() for output in outputs])
    return trainer


def keep(result: Path, plans: dict[str, Any], folder: Path) -> None:
    """Writes `folder`/narrow and `folder`/planned, each as a result folder."""
    checkpoint = torch.load(result / "fold_all" / "checkpoint_final.pth", weights_only=False)
    checkpoint["trainer_name"] = "nnUNetTrainer"  # The same network. Looking for the other would import timm.
    narrow = checkpoint["network_weights"]
    models = {
        "narrow": (_narrowed(plans, PHASES[-1]), narrow),
        "planned": (plans, _widened(narrow, PlansManager(plans))),
    }
    for name, (own_plans, weights) in models.items():
        (folder / name / "fold_0").mkdir(parents=True)
        torch.save(checkpoint | {"network_weights": weights}, folder / name / "fold_0" / "checkpoint_final.pth")
        (folder / name / "plans.json").write_text(json.dumps(own_plans))
        shutil.copy(result / "dataset.json", folder / name)


def _widened(narrow: dict[str, torch.Tensor], plans: PlansManager) -> dict[str, torch.Tensor]:
    """The input of a decoder stage is two blocks of channels, and each is padded by itself."""
    sizes = plans.get_configuration(PLANNED), 1, len(DATASET["labels"])
    wide = nnUNetTrainer.build_network_architecture(plans, *sizes).state_dict()
    for name, large in wide.items():
        if name not in narrow:  # A new shortcut begins by passing on what it is given.
            wide[name] = torch.nn.init.dirac_(large) if large.ndim == 5 else large
            continue
        takes_skip = name.startswith("decoder.stages.") and ".convs.0." in name and large.ndim == 5
        blocks = (each.chunk(2, 1) if takes_skip else [each] for each in (narrow[name], large.zero_()))
        for source, target in zip(*blocks, strict=True):
            target[tuple(map(slice, source.shape))] = source
    return wide


def write_logits(arguments: argparse.Namespace) -> None:
    """Of one window of noise, which is saved with them."""
    predictor = nnUNetPredictor(use_mirroring=False, device=torch.device("cpu"))
    predictor.initialize_from_trained_model_folder(str(arguments.model), use_folds=(0,))
    size = predictor.configuration_manager.patch_size
    image = torch.randn(1, 1, *size, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        np.savez(arguments.file, image=image.numpy(), logits=predictor.network.eval()(image).numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    (training := commands.add_parser("train")).set_defaults(run=train)
    training.add_argument("case_list", type=Path)
    training.add_argument("model", type=Path)
    training.add_argument("encoder", choices=PLANNERS)
    (logits := commands.add_parser("logits")).set_defaults(run=write_logits)
    logits.add_argument("model", type=Path)
    logits.add_argument("file", type=Path)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
