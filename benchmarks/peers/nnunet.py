"""nnU-Net v2 with the published network, as a peer in the inference benchmark.

Run it with the Python of the environment that nnunet_env.sh creates.
"""

import argparse
import contextlib
import json
import multiprocessing
import sys
import time
from pathlib import Path
from typing import Any

import torch
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

WIDTHS = [30, 60, 120, 240, 320, 320]
LABELS = {"background": 0, "kidney": 1, "tumour": 2}
# Random logits spread by about 1. A mask of noise would be slower to compress than a real one.
BACKGROUND_BIAS = 5.0

DATASET = {"channel_names": {"0": "CT"}, "labels": LABELS, "file_ending": ".nii.gz"}
ARCHITECTURE = {
    "network_class_name": "dynamic_network_architectures.architectures.unet.PlainConvUNet",
    "arch_kwargs": {
        "n_stages": len(WIDTHS),
        "features_per_stage": WIDTHS,
        "kernel_sizes": [[3, 3, 3]] * len(WIDTHS),
        "strides": [[1, 1, 1], [1, 2, 2], [2, 2, 2], [2, 2, 2], [2, 2, 2], [2, 2, 2]],
        "n_conv_per_stage": [2] * len(WIDTHS),
        "n_conv_per_stage_decoder": [2] * (len(WIDTHS) - 1),
        "conv_op": "torch.nn.Conv3d",
        "conv_bias": True,
        "norm_op": "torch.nn.InstanceNorm3d",
        "norm_op_kwargs": {"eps": 1e-5, "affine": True},
        "nonlin": "torch.nn.LeakyReLU",
        "nonlin_kwargs": {"inplace": True},
    },
    "_kw_requires_import": ["conv_op", "norm_op", "nonlin"],
}


def resampling(kind: str, order: int) -> dict[str, Any]:
    """The entries that nnU-Net's default planner writes for resampling one kind of array."""
    options = {"is_seg": kind == "seg", "order": order, "order_z": 0, "force_separate_z": None}
    return {f"resampling_fn_{kind}": "resample_data_or_seg_to_shape", f"resampling_fn_{kind}_kwargs": options}


PLANS = {
    "dataset_name": "Dataset001_Kidney",
    "plans_name": "nnUNetPlans",
    # nnU-Net's own choice for KiTS. It puts the slices on the first axis, however the file is laid out.
    "image_reader_writer": "NibabelIOWithReorient",
    "transpose_forward": [0, 1, 2],
    "transpose_backward": [0, 1, 2],
    "label_manager": "LabelManager",
    "foreground_intensity_properties_per_channel": {
        "0": {"percentile_00_5": -79, "percentile_99_5": 304, "mean": 101, "std": 76.9}
    },
    "configurations": {
        "3d_fullres": {
            "preprocessor_name": "DefaultPreprocessor",
            "batch_size": 2,
            "patch_size": [80, 160, 160],
            "spacing": [3.22, 1.62, 1.62],
            "normalization_schemes": ["CTNormalization"],
            "use_mask_for_norm": [False],
            **resampling("data", order=3),
            **resampling("seg", order=1),
            **resampling("probabilities", order=1),
            "architecture": ARCHITECTURE,
        }
    },
}


def write_model(folder: Path) -> None:
    """Write a results folder with random weights, which take as long as trained ones."""
    torch.manual_seed(0)
    plans = PlansManager(PLANS)
    network = nnUNetTrainer.build_network_architecture(
        plans, plans.get_configuration("3d_fullres"), 1, len(LABELS), enable_deep_supervision=False
    )
    with torch.no_grad():
        network.decoder.seg_layers[-1].bias[0] = BACKGROUND_BIAS
    checkpoint = {
        "network_weights": network.state_dict(),
        "trainer_name": "nnUNetTrainer",
        "init_args": {"configuration": "3d_fullres"},
    }
    (folder / "fold_0").mkdir(parents=True, exist_ok=True)
    torch.save(checkpoint, folder / "fold_0" / "checkpoint_final.pth")
    (folder / "plans.json").write_text(json.dumps(PLANS, indent=2))
    (folder / "dataset.json").write_text(json.dumps(DATASET, indent=2))


def segment(model: Path, out: Path, scans: list[Path], device: str) -> None:
    """Do as `nnUNetv2_predict --disable_tta -npp 0 -nps 0` does, and time each scan."""
    torch.set_num_threads(multiprocessing.cpu_count())
    out.mkdir(parents=True, exist_ok=True)
    timings = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):  # nnU-Net prints its progress
        predictor = nnUNetPredictor(
            tile_step_size=0.5, use_mirroring=False, device=torch.device(device), allow_tqdm=False
        )
        predictor.initialize_from_trained_model_folder(str(model), use_folds=(0,))
        for index, scan in enumerate(scans):
            mask = out / f"{scan.name.split('.')[0]}_{index}"  # every KiTS scan has the same file name
            start = time.perf_counter()
            predictor.predict_from_files_sequential([[str(scan)]], [str(mask)])
            print(f"seconds {time.perf_counter() - start:.3f}", file=timings, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("model", help="write a results folder").add_argument("folder", type=Path)
    segmenting = commands.add_parser("segment", help="segment scans, and print the seconds that each took")
    segmenting.add_argument("model", type=Path)
    segmenting.add_argument("out", type=Path)
    segmenting.add_argument("scans", type=Path, nargs="+")
    segmenting.add_argument("--device", default="cpu")
    args = parser.parse_args()
    if args.command == "model":
        write_model(args.folder)
    else:
        segment(args.model, args.out, args.scans, args.device)


if __name__ == "__main__":
    main()
