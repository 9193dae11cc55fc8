# The published recipe: T.-E. Kevrekidou, MSc thesis, University of Ioannina, 2025.
# What is not set here is already as published in train.yaml.

fold_rule:
  _target_: levelseg.data.ShuffledFolds
  name_format: "case_{:05d}"
  cases: 210
  seed: 777
  left_out: [15, 23, 37, 68, 125, 133]  # faulty labels

default_epochs: 1000
steps_per_epoch: null
val_interval: 2
batch_size: 1
varied_shape_prob: 0
patch#foreground_prob: 0
patch#mirror_axes: []

filters: [30, 60, 120, 240, 320, 320]
norm: [instance, {affine: true}]
deep_supervision: 0
background_prior: null
mixed_precision: false
weight_decay: 0.00003
optimizer:
  _target_: torch.optim.SGD
  params: "$@network.parameters()"
  lr: "@learning_rate"
  momentum: 0.99
  nesterov: true
  fused: true
  weight_decay: "@weight_decay"
max_gradient_norm: null
lr_decay#per_epoch: true

gac#reduction: sum
gac#padding_mode: zeros
gac#length_scaling: range
gac_scale: 1
gac_ramp: null
# Early, since a run stops long before its last epoch.
distance_ramp: [0.01, 0.05]
edge_ramp: [0.03, 0.1]

# The thesis stops near epoch 300 and gives no rule, so the patience is ours.
early_stopping:
  _target_: levelseg.training.EarlyStopping
  monitor: val_soft_dice_mean
  mode: max
  patience: 50
  keep: best

# One centre crop, in one pass.
val_crop_size: [256, 256, 128]
validate#preprocessing:
  _target_: Compose
  transforms:
    - {_target_: SpatialPadd, keys: image, spatial_size: "@val_crop_size", value: "@pad_value"}
    - {_target_: SpatialPadd, keys: label, spatial_size: "@val_crop_size", value: 0}
    - {_target_: CenterSpatialCropd, keys: [image, label], roi_size: "@val_crop_size"}
validate#inferer: {_target_: SimpleInferer}
