# An overlay on `small` that trains in seconds.
spacing_mm: [6, 6, 6]
patch_size: [24, 24, 16]
window_size: [64, 48, 32]
filters: [8, 16, 16]
strides: [[1, 1, 1], [2, 2, 2], [2, 2, 2]]
enhancement#prob: 0.1
gac_weight: 0.0000005  # at its own weight, it shrinks the masks of so short a run
default_epochs: 2
steps_per_epoch: 3
val_interval: 1
device: cpu
