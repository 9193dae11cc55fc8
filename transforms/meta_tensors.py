"""Between MONAI's tensors and levelseg's arrays on a grid."""

import numpy as np
import torch
from monai.data import MetaTensor

from levelseg.imaging import Grid


def to_meta_tensor(channels: np.ndarray, grid: Grid) -> MetaTensor:
    if min(channels.strides) < 0:  # torch cannot view a flipped array.
        channels = channels.copy()
    return MetaTensor(torch.from_numpy(channels), affine=torch.tensor(grid.affine))


def grid_of(image: MetaTensor) -> Grid:
    return Grid(tuple(image.shape[1:]), image.affine.numpy())
