"""Training the published network with MONAI's stock parts, as a peer in the training benchmark."""

import argparse
import itertools
import json
import math
import time
from pathlib import Path

import torch
from monai import transforms
from monai.data import CacheDataset, ThreadDataLoader
from monai.losses import DiceCELoss

from benchmarks.peers.stock_monai import PATCH, build_network, build_preprocessing

KEYS = ["image", "label"]
# All are held in memory, so their number does not change the time of a step.
CASES = 2


def build_augmentation() -> list[transforms.Transform]:
    return [
        transforms.SpatialPadd(KEYS, PATCH),
        transforms.FgBgToIndicesd("label"),
        transforms.RandCropByPosNegLabeld(
            KEYS, "label", PATCH, fg_indices_key="label_fg_indices", bg_indices_key="label_bg_indices"
        ),
        transforms.RandAffined(
            KEYS, prob=0.36, rotate_range=[math.radians(15)] * 3, scale_range=[0.2] * 3, mode=["bilinear", "nearest"]
        ),
        transforms.RandGaussianNoised("image", prob=0.1, std=0.3),
        transforms.RandScaleIntensityd("image", 0.25, prob=0.15),
        transforms.RandAdjustContrastd("image", prob=0.1, gamma=(0.7, 1.5), retain_stats=True),
        *(transforms.RandFlipd(KEYS, 0.5, axis) for axis in range(3)),
        transforms.SelectItemsd(KEYS),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case_list", type=Path)
    parser.add_argument("device")
    parser.add_argument("warm_up", type=int)
    parser.add_argument("steps", type=int)
    args = parser.parse_args()
    on_gpu, cases = args.device == "cuda", json.loads(args.case_list.read_text())[:CASES]
    dataset = CacheDataset(cases, transforms.Compose([*build_preprocessing(KEYS).transforms, *build_augmentation()]))
    sampler = torch.utils.data.RandomSampler(dataset, replacement=True, num_samples=args.warm_up + args.steps)
    batches = iter(ThreadDataLoader(dataset, batch_size=1, sampler=sampler, num_workers=8 * on_gpu))
    network, loss = build_network().to(args.device).train(), DiceCELoss(softmax=True, to_onehot_y=True)
    optimizer = torch.optim.SGD(network.parameters(), 0.01, momentum=0.99, nesterov=True, weight_decay=3e-5)
    scaler = torch.amp.GradScaler("cuda", enabled=on_gpu)
    for steps in (args.warm_up, args.steps):
        started = time.perf_counter()
        for batch in itertools.islice(batches, steps):
            optimizer.zero_grad()
            with torch.autocast("cuda", enabled=on_gpu):
                value = loss(network(batch["image"].to(args.device)), batch["label"].to(args.device))
            scaler.scale(value).backward()
            scaler.step(optimizer)
            scaler.update()
        value.item()
    print(f"seconds {time.perf_counter() - started:.3f}")


if __name__ == "__main__":
    main()
