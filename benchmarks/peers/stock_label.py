"""MONAI Label's own server and bundle app, as a peer in the serving benchmark and as a host of our runs."""

import json
import os
import shutil
from pathlib import Path

import torch

from benchmarks.label_server import Server
from benchmarks.peers.stock_monai import PATCH, SPACING_MM, STRIDES, WIDTHS, build_network
from levelseg.config.bundles import find_bundle
from levelseg.serving import environment

# The bundle app imports torchvision, which needs the torch that it was built with. That is several GB.
MORE = ("torch==2.14.1", "torchvision==0.29.1", "itk", "scikit-image", "shapely", "expiring-dict", "httpx", "bcrypt")


def stock_server(bundle: Path, studies: Path, work: Path) -> Server:
    """It serves `bundle` as the model "bundle". `work` is a new folder."""
    folder = environment.default_folder().with_suffix(".stock")
    environment.install(folder, *MORE)
    shutil.copytree(folder / "env" / "monailabel" / "sample-apps" / "monaibundle", work)
    shutil.copytree(bundle, work / "model" / "bundle")
    conf = {"models": "bundle", "zoo_source": "local", "sam2": "false", "skip_trainers": "true"}
    words = ["start_server", "--app", work, "--studies", studies, "--host", "127.0.0.1", "--port", 0]
    words += [word for pair in conf.items() for word in ("--conf", *pair)]
    path = os.pathsep.join(filter(None, [environment.packages(folder), os.environ.get("PYTHONPATH")]))
    env = {"PYTHONPATH": path, "MONAI_LABEL_SESSION_PATH": str(work / "sessions")}
    return Server("-m", "monailabel.main", *words, env=env)


def write_stock_bundle(folder: Path) -> Path:
    """The pipeline of stock_monai.py, as a config."""
    image, window = {"keys": "image"}, {"a_min": -79, "a_max": 304, "b_min": -79, "b_max": 304, "clip": True}
    config = {
        "network_def": {
            "_target_": "DynUNet",
            "spatial_dims": 3,
            "in_channels": 1,
            "out_channels": 3,
            "filters": WIDTHS,
            "kernel_size": [3] * len(STRIDES),
            "strides": STRIDES,
            "upsample_kernel_size": STRIDES[1:],
        },
        "preprocessing": {
            "_target_": "Compose",
            "transforms": [
                {"_target_": "LoadImaged", **image, "ensure_channel_first": True},
                {"_target_": "Orientationd", **image, "axcodes": "RAS"},
                {"_target_": "Spacingd", **image, "pixdim": SPACING_MM, "mode": "bilinear"},
                {"_target_": "ScaleIntensityRanged", **image, **window},
                {"_target_": "NormalizeIntensityd", **image, "subtrahend": 101, "divisor": 76.9},
            ],
        },
        "inferer": {"_target_": "SlidingWindowInferer", "roi_size": PATCH, "overlap": 0.5, "mode": "gaussian"},
        "postprocessing": {
            "_target_": "Compose",
            "transforms": [
                {
                    "_target_": "Invertd",
                    "keys": "pred",
                    "transform": "@preprocessing",
                    "orig_keys": "image",
                    "nearest_interp": False,
                },
                {"_target_": "AsDiscreted", "keys": "pred", "argmax": True},
            ],
        },
    }
    for part in ("configs", "models"):
        (folder / part).mkdir(parents=True)
    (folder / "configs" / "inference.json").write_text(json.dumps(config))
    shutil.copy(find_bundle("kidney_ct") / "configs" / "metadata.json", folder / "configs")
    torch.save(build_network().state_dict(), folder / "models" / "model.pt")
    return folder
