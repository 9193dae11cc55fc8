"""More steps for nnU-Net's trainer, on the windows of its own sweep in which it finds kidneys that are not there.

A model that was trained for days has few of those. One that has many could not be held to a localiser.
"""

import itertools
from typing import Any

import numpy as np
import torch
from nnunetv2.inference.sliding_window_prediction import compute_steps_for_sliding_window
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer
from scipy import ndimage

ROUNDS, STEPS_A_ROUND = 3, 80
NEAR_VOXELS = (5, 17, 17)


class Windows:
    def __init__(self, trainer: nnUNetTrainer) -> None:
        self.trainer, self.windows = trainer, []
        self.transform = trainer.get_validation_transforms(trainer._get_deep_supervision_scales())
        dataset, size = trainer.get_tr_and_val_datasets()[0], trainer.configuration_manager.patch_size
        for case in dataset.identifiers:
            image, label = (np.asarray(each[:]) for each in dataset.load_case(case)[:2])
            is_far = ndimage.maximum_filter(label[0], NEAR_VOXELS) <= 0
            for corner in itertools.product(*compute_steps_for_sliding_window(is_far.shape, size, 0.5)):
                box = tuple(slice(start, start + side) for start, side in zip(corner, size, strict=True))
                self.windows.append((image[:, *box], label[:, *box], is_far[box]))

    def batch(self, index: int) -> dict[str, Any]:
        image, label, _ = map(torch.tensor, self.windows[index])
        sample = self.transform(image=image.float(), segmentation=label.short())
        return {"data": sample["image"][None], "target": [each[None] for each in sample["segmentation"]]}

    @torch.no_grad()
    def false_voxels(self, index: int) -> int:
        scores = self.trainer.network(torch.tensor(self.windows[index][0])[None])[0][0]
        return int(np.count_nonzero((scores[1:].amax(0) > scores[0]).numpy() & self.windows[index][2]))


def mend(trainer: nnUNetTrainer) -> None:
    """Every third step takes a window with a true kidney."""
    windows, random = Windows(trainer), np.random.default_rng(0)
    true = np.array([np.count_nonzero(label > 0) for _, label, _ in windows.windows])
    for done in range(ROUNDS):
        false = np.array([windows.false_voxels(index) for index in range(len(true))])
        print(f"{np.count_nonzero(false)} of {len(false)} windows hold {false.sum():,} false voxels", flush=True)
        for step in range(STEPS_A_ROUND):
            trainer.lr_scheduler.step(trainer.num_epochs * (done + step / STEPS_A_ROUND) / ROUNDS)
            odds = np.sqrt(false) + 0.5 if step % 3 else true
            trainer.train_step(windows.batch(random.choice(len(odds), p=odds / odds.sum())))
    trainer.save_checkpoint(f"{trainer.output_folder}/checkpoint_final.pth")
