# Kidneys and kidney tumours on contrast CT: the default recipe, for a GPU.
# reference.yaml and small.yaml are overlays on this file. Any key can be set on the command line, as --KEY VALUE.

# ---- Places and machine. These may change when a run resumes.
bundle_root: null  # by default, the folder above this file
dataset_dir: null
output_dir: null
cache_dir: null  # preprocessed scans; by default levelseg_cache, beside output_dir
device: auto  # cuda, then mps, then cpu
num_workers: null  # loader threads; by default 3 for CUDA, and otherwise none
compile: auto  # on CUDA, if the run is long enough to gain; or true, false
distributed: false  # set by multi_gpu_train.yaml

# ---- The experiment
loss: lsf_gac  # a name under `losses`
fold: 0  # 0 to 4, or all
seed: 777
init: null  # a run whose weights to start from

# A run lasts default_epochs, unless one of the next three is set. Of several, the shortest holds.
default_epochs: 200
max_epochs: null
max_steps: null
time_budget: null  # such as 90s, 10m or 1h30m
steps_per_epoch: 250  # null: one patch from each training case
val_interval: 10  # epochs

# ---- Labels
labels: {background: 0, kidney: 1, tumour: 2}
regions: {kidney_and_tumour: [kidney, tumour], tumour: [tumour]}  # what is scored
tolerances_mm: {kidney_and_tumour: 1.0331, tumour: 1.1498}  # of surface Dice, from KiTS23; 1 for any other region
lesions: [tumour, tumor, cyst, lesion]  # any such labels are counted and measured one by one
paired: [kidney]  # labels that have a left and a right
label_map: {}  # other values in the label files, and what they become
dicom_codes:  # for DICOM SEG; a label that is not listed is coded as tissue
  kidney: {category: ["91723000", SCT, Anatomical Structure], type: ["64033007", SCT, Kidney]}
  tumour: {category: ["49755003", SCT, Morphologically Abnormal Structure], type: ["108369006", SCT, Neoplasm]}
label_scheme:
  _target_: levelseg.labels.LabelScheme
  labels: "@labels"
  regions: "@regions"
  label_map: "@label_map"
  dicom_codes: "@dicom_codes"
  lesions: "@lesions"
  paired: "@paired"
  tolerances_mm: "@tolerances_mm"

fold_rule:
  _target_: levelseg.data.FoldsByName
  folds: 5
split:
  _target_: levelseg.data.Split
  dataset_dir: "@dataset_dir"
  fold: "@fold"
  rule: "@fold_rule"

# ---- Preprocessing, for training and inference alike. Sizes run left to right, back to front, foot to head.
spacing_mm: [1.62, 1.62, 3.22]
window_hu: [-79, 304]
mean_hu: 101
std_hu: 76.9
pad_value: "$(@window_hu#0 - @mean_hu) / @std_hu"

preprocessing:
  _target_: Compose
  transforms:
    - _target_: levelseg.transforms.LoadScand
      image_key: image
      label_key: label
      label_scheme: "@label_scheme"
    - _target_: levelseg.transforms.OrientAndResampled
      keys: [image, label]
      axcodes: RAS
      pixdim: "@spacing_mm"
      mode: [cubic, nearest]
      fill: [-1000, 0]  # the corners that an oblique scan leaves open
      allow_missing_keys: true
    - _target_: ScaleIntensityRanged  # the window
      keys: image
      a_min: "@window_hu#0"
      a_max: "@window_hu#1"
      b_min: "@window_hu#0"
      b_max: "@window_hu#1"
      clip: true
    - _target_: NormalizeIntensityd  # the z-score
      keys: image
      subtrahend: "@mean_hu"
      divisor: "@std_hu"

# ---- Augmentation
patch_size: [160, 160, 80]
batch_size: 2
varied_shape_prob: 0.5  # how often a batch takes a smaller patch of another shape

# Padding, crop, rotation, zoom and mirroring, as one resampling.
patch:
  _target_: levelseg.transforms.RandPatchd
  image_key: image
  label_key: label
  spatial_size: "@patch_size"
  pad_value: "@pad_value"
  foreground_prob: 0.5
  rotate_degrees: 15
  rotate_prob: 0.2
  zoom_range: [0.85, 1.25]
  zoom_prob: 0.2
  mirror_axes: [0, 1, 2]
noise:
  _target_: levelseg.transforms.RandNoiseByVarianced
  keys: image
  variance: [0, 0.1]
  prob: 0.1
brightness:
  _target_: RandScaleIntensityd
  keys: image
  factors: 0.25  # times 0.75 to 1.25
  prob: 0.15
contrast:
  _target_: RandScaleIntensityFixedMeand
  keys: image
  factors: 0.25
  preserve_range: true
  prob: 0.15
gamma_range: [0.7, 1.5]
gamma_prob: 0.1
gamma:
  _target_: OneOf
  transforms:
    - {_target_: RandAdjustContrastd, keys: image, gamma: "@gamma_range", prob: "@gamma_prob", retain_stats: true}
    - _target_: RandAdjustContrastd
      keys: image
      gamma: "@gamma_range"
      prob: "@gamma_prob"
      retain_stats: true
      invert_image: true
augmentation: ["@patch", "@noise", "@brightness", "@contrast", "@gamma"]

# ---- Network: the plain 3D U-Net
filters: [32, 64, 128, 256, 320, 320]
strides: [[1, 1, 1], [2, 2, 1], [2, 2, 2], [2, 2, 2], [2, 2, 2], [2, 2, 2]]
size_multiple: "$numpy.prod(@strides, axis=0).tolist()"
# Frozen batch norm gives a voxel the same score in any window. Instance norm, as published, does not.
norm: batch
network_def:
  _target_: DynUNet
  spatial_dims: 3
  in_channels: 1
  out_channels: "$len(@labels)"
  filters: "@filters"
  kernel_size: "$[3] * len(@strides)"
  strides: "@strides"
  upsample_kernel_size: "$@strides[1:]"
  norm_name: "@norm"
  act_name: [leakyrelu, {negative_slope: 0.01, inplace: true}]
deep_supervision: 3  # coarser decoder stages that are also trained, with the baseline loss
background_prior: 0.95  # the probability that the background starts at; null leaves the biases at 0
network:
  _target_: levelseg.networks.start_as_background
  network: {_target_: levelseg.networks.DeepSupervision, network: "@network_def", levels: "@deep_supervision"}
  classes: "$len(@labels)"
  probability: "@background_prior"

# ---- Losses
cross_entropy:
  _target_: levelseg.custom_losses.CrossEntropyLoss
dice:
  _target_: levelseg.custom_losses.SoftDiceLoss
  softmax: true
  to_onehot_y: true
  include_background: true
  batch: true
lsf:
  _target_: levelseg.custom_losses.LevelSetLoss
  softmax: true
  to_onehot_y: true
  tau: 0.5
gac:
  _target_: levelseg.custom_losses.GeodesicActiveContourLoss
  softmax: true
  to_onehot_y: true
  alpha: 1
  reduction: mean
  padding_mode: replicate
  length_scaling: unit_step
lsf_weight: 0.001
gac_weight: 0.000005
# The published weight is for a sum over one patch. A mean times that patch's size is as strong at any size.
gac_scale: "$3 * 160 * 160 * 80"
# The part of the run over which that weight rises from nothing, or null. At the start it would favour an empty mask.
gac_ramp: [0.5, 1]
distance:
  _target_: levelseg.custom_losses.SignedDistanceLoss
  softmax: true
  to_onehot_y: true
  spacing_mm: "@spacing_mm"
  band_mm: "$max(8, 1.25 * min(@spacing_mm))"
  mm_per_logit: "$@distance#band_mm / 8"
edge:
  _target_: levelseg.custom_losses.EdgeGuidedLoss
  softmax: true
  to_onehot_y: true
  spacing_mm: "@spacing_mm"
  sigma_mm: 1
distance_weight: 0.5
edge_weight: 0.6
distance_ramp: [0.1, 0.5]
edge_ramp: [0.3, 0.7]  # later, as it would hold an early run at an empty mask

losses:
  baseline:
    _target_: levelseg.custom_losses.WeightedSumLoss
    losses: {cross_entropy: "@cross_entropy", dice: "@dice"}
  lsf_gac:
    _target_: levelseg.custom_losses.WeightedSumLoss
    losses: {cross_entropy: "@cross_entropy", dice: "@dice", lsf: "@lsf", gac: "@gac"}
    weights: {lsf: "@lsf_weight", gac: "$@gac_weight * @gac_scale"}
    ramps: {gac: "@gac_ramp"}
  lsf_gac_mean:  # the algorithm as printed
    _target_: levelseg.custom_losses.WeightedSumLoss
    losses:
      cross_entropy: "@cross_entropy"
      dice: "@dice"
      lsf: "@lsf"
      gac: {_target_: levelseg.custom_losses.GeodesicActiveContourLoss, softmax: true, to_onehot_y: true}
    weights: {lsf: "@lsf_weight", gac: "@gac_weight"}
  distance:
    _target_: levelseg.custom_losses.WeightedSumLoss
    losses: {cross_entropy: "@cross_entropy", dice: "@dice", distance: "@distance"}
    weights: {distance: "@distance_weight"}
    ramps: {distance: "@distance_ramp"}
  edge:
    _target_: levelseg.custom_losses.WeightedSumLoss
    losses: {cross_entropy: "@cross_entropy", dice: "@dice", edge: "@edge"}
    weights: {edge: "@edge_weight"}
    ramps: {edge: "@edge_ramp"}
  distance_edge:
    _target_: levelseg.custom_losses.WeightedSumLoss
    losses: {cross_entropy: "@cross_entropy", dice: "@dice", distance: "@distance", edge: "@edge"}
    weights: {distance: "@distance_weight", edge: "@edge_weight"}
    ramps: {distance: "@distance_ramp", edge: "@edge_ramp"}
loss_function:
  _target_: levelseg.config.choose
  key: loss
  name: "@loss"
  options: "@losses"

# ---- Optimisation
learning_rate: 0.01
weight_decay: 0.01
mixed_precision: true
max_gradient_norm: 12
freeze_batch_norm_at: 0.75  # the part of the run after which batch norm, if any, keeps its statistics
optimizer:
  _target_: levelseg.training.Muon
  params: "$@network.parameters()"
  lr: "@learning_rate"
  weight_decay: "@weight_decay"
lr_decay:
  _target_: levelseg.training.PolynomialDecay
  power: 0.9
# It follows the training loss and keeps the last weights, so that nothing is chosen on the cases that are scored.
early_stopping:
  _target_: levelseg.training.EarlyStopping
  monitor: train_loss
  mode: min
  patience: 100  # epochs
  keep: last

# ---- Inference, for validation too
precision: auto  # 16 bits where the device has them; or float32, bfloat16, float16
window_size: "@patch_size"
overlap: 0.5
sw_batch_size: null  # windows at a time; by default 4 on a GPU, and fewer if memory runs out
mirror_axes: []  # test-time augmentation
mode: auto  # only what the localiser finds, if it passed its test; or sweep, for the whole scan
sweep:
  _target_: levelseg.inference.WindowInferer
  roi_size: "@window_size"
  overlap: "@overlap"
  mode: gaussian
  sw_batch_size: "@sw_batch_size"
  cval: "@pad_value"
  precision: "@precision"
  mirror_axes: "@mirror_axes"
  alignment: "$[max(1, side // 2) for side in @size_multiple]"
localiser_net:
  _target_: DynUNet
  spatial_dims: 3
  in_channels: 1
  out_channels: 2
  filters: [16, 32, 48]
  kernel_size: [3, 3, 3]
  strides: [1, 2, 2]
  upsample_kernel_size: [2, 2]
  norm_name: batch
inferer:
  _target_: levelseg.inference.LocatingInferer
  sweep: "@sweep"
  localiser:
    _target_: levelseg.networks.Localiser
    network: "@localiser_net"
    pooling: "$[max(1, round(6.5 / mm)) for mm in @spacing_mm]"
    pad_value: "@pad_value"
  run_dir: "@bundle_root"
  size_multiple: "@size_multiple"
  margin_voxels: "$[round(20 / mm) for mm in @spacing_mm]"
  mode: "@mode"
postprocessing:
  _target_: Compose
  transforms:
    - {_target_: levelseg.transforms.RestoreMaskd, keys: pred, image_key: image}

# ---- Training the localiser, before the network. With 0 steps, every scan is swept whole.
localiser_steps: 800
localising:
  _target_: levelseg.training.LocaliserTraining
  inferer: "@inferer"
  steps: "@localiser_steps"
  transplant: {_target_: levelseg.transforms.RandTransplantd, pad_value: "@pad_value", prob: 1}
  patches:
    _target_: levelseg.training.Patches
    batch_size: 3
    seed: "@seed"
    num_workers: 0
    transform:
      _target_: Compose
      transforms:
        - {_target_: levelseg.transforms.RandTransplantd, pad_value: "@pad_value", prob: 0.3}
        - _target_: levelseg.transforms.RandPatchd
          spatial_size: [32, 24, 24]
          pad_value: "@pad_value"
          foreground_prob: 0.6
          rotate_degrees: 40  # wide, as a displaced organ is often turned too
          rotate_prob: 0.7
          zoom_range: [0.75, 1.4]
          zoom_prob: 0.7
          mirror_axes: [0, 1, 2]
        - {_target_: RandScaleIntensityFixedMeand, keys: image, factors: 0.3, prob: 0.7}
  step:
    _target_: levelseg.training.Step
    network:
      _target_: levelseg.networks.start_as_background
      network: {_target_: levelseg.networks.DeepSupervision, network: "@localiser_net", levels: 0}
      classes: 2
      probability: 0.95
    inferer: {_target_: SimpleInferer}
    loss: {_target_: DiceCELoss, softmax: true, to_onehot_y: true, batch: true}
    auxiliary_loss: "@cross_entropy"
    optimizer: {_target_: levelseg.training.Muon, params: "$@localiser_net.parameters()", lr: 0.01}
    lr_decay: {_target_: levelseg.training.PolynomialDecay}
    mixed_precision: true
    max_gradient_norm: null
    freeze_batch_norm_at: 0.75
    device: "@device"

# ---- Wiring
snapshot: null  # this config as it was called, which `initialize` puts here
cache:
  _target_: levelseg.data.Cache
  cache_dir: "@cache_dir"
  output_dir: "@output_dir"
  preprocessing: "@preprocessing"
  label_scheme: "@label_scheme"
  settings: "$@snapshot.describe('preprocessing')"
train:
  preprocessing: {_target_: Compose, transforms: "@augmentation"}
  dataset:
    _target_: levelseg.training.Patches
    transform: "@train#preprocessing"
    batch_size: "@batch_size"
    seed: "@seed"
    num_workers: "@num_workers"
    shapes:
      _target_: levelseg.training.VariedShapes
      patch_size: "@patch_size"
      size_multiple: "@size_multiple"
      prob: "@varied_shape_prob"
  inferer: {_target_: SimpleInferer}
  step:
    _target_: levelseg.training.Step
    network: "@network"
    inferer: "@train#inferer"
    loss: "@loss_function"
    auxiliary_loss: "@losses#baseline"
    optimizer: "@optimizer"
    lr_decay: "@lr_decay"
    mixed_precision: "@mixed_precision"
    max_gradient_norm: "@max_gradient_norm"
    freeze_batch_norm_at: "@freeze_batch_norm_at"
    device: "@device"
    distributed: "@distributed"
    compiler:
      _target_: levelseg.training.Compiler
      when: "@compile"
      patch_size: "@patch_size"
      graphs: "$not (@varied_shape_prob or @distributed)"
  handlers:
    - {_target_: levelseg.training.ProgressReport}
    - {_target_: levelseg.training.HistoryFiles}
    - {_target_: levelseg.training.TensorBoardLog}
  trainer:
    _target_: levelseg.training.Trainer
    output_dir: "@output_dir"
    snapshot: "@snapshot"
    split: "@split"
    cache: "@cache"
    patches: "@train#dataset"
    step: "@train#step"
    validator: "@validate#evaluator"
    early_stopping: "@early_stopping"
    localising: "@localising"
    init: "@init"
    default_epochs: "@default_epochs"
    max_epochs: "@max_epochs"
    max_steps: "@max_steps"
    time_budget: "@time_budget"
    steps_per_epoch: "@steps_per_epoch"
    val_interval: "@val_interval"
    train_handlers: "@train#handlers"
validate:
  preprocessing: null  # the whole scan
  inferer: "@inferer"
  evaluator:
    _target_: levelseg.training.Validator
    transform: "@validate#preprocessing"
    inferer: "@validate#inferer"
    loss: "@loss_function"
    label_scheme: "@label_scheme"

imports: ["$import levelseg.config", "$import levelseg"]
initialize: ["$levelseg.config.prepare('train')", "$torch.manual_seed(@seed)"]
training: ["$@train#trainer.run()"]
run: ["@training"]
