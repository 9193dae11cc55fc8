bundle_root: null
dataset_dir: phantoms
output_dir: null
cache_dir: null
device: auto
num_workers: null
compile: auto
distributed: false
loss: lsf_gac
fold: 0
seed: 777
init: null
default_epochs: 30
max_epochs: null
max_steps: 210
time_budget: null
steps_per_epoch: 21
val_interval: 5
labels: {background: 0, kidney: 1, tumour: 2}
regions:
  kidney_and_tumour: [kidney, tumour]
  tumour: [tumour]
tolerances_mm: {kidney_and_tumour: 1.0331, tumour: 1.1498}
lesions: [tumour, tumor, cyst, lesion]
paired: [kidney]
label_map: {}
dicom_codes:
  kidney:
    category: ['91723000', SCT, Anatomical Structure]
    type: ['64033007', SCT, Kidney]
  tumour:
    category: ['49755003', SCT, Morphologically Abnormal Structure]
    type: ['108369006', SCT, Neoplasm]
label_scheme: {_target_: levelseg.labels.LabelScheme, labels: '@labels', regions: '@regions', label_map: '@label_map', dicom_codes: '@dicom_codes',
  lesions: '@lesions', paired: '@paired', tolerances_mm: '@tolerances_mm'}
fold_rule: {_target_: levelseg.data.FoldsByName, folds: 5}
split: {_target_: levelseg.data.Split, dataset_dir: '@dataset_dir', fold: '@fold', rule: '@fold_rule'}
spacing_mm: [9, 9, 9]
window_hu: [-200, 600]
mean_hu: 101
std_hu: 76.9
pad_value: $(@window_hu::0 - @mean_hu) / @std_hu
preprocessing:
  _target_: Compose
  transforms:
  - {_target_: levelseg.transforms.LoadScand, image_key: image, label_key: label, label_scheme: '@label_scheme'}
  - _target_: levelseg.transforms.OrientAndResampled
    keys: [image, label]
    axcodes: RAS
    pixdim: '@spacing_mm'
    mode: [cubic, nearest]
    fill: [-1000, 0]
    allow_missing_keys: true
  - {_target_: ScaleIntensityRanged, keys: image, a_min: '@window_hu::0', a_max: '@window_hu::1', b_min: '@window_hu::0',
    b_max: '@window_hu::1', clip: true}
  - {_target_: NormalizeIntensityd, keys: image, subtrahend: '@mean_hu', divisor: '@std_hu'}
patch_size: [16, 16, 16]
batch_size: 3
varied_shape_prob: 0
patch:
  _target_: levelseg.transforms.RandPatchd
  image_key: image
  label_key: label
  spatial_size: '@patch_size'
  pad_value: '@pad_value'
  foreground_prob: 0.85
  rotate_degrees: 25
  rotate_prob: 0.8
  zoom_range: [0.75, 1.3]
  zoom_prob: 0.8
  mirror_axes: [0, 1, 2]
  warp_mm: 8
  warp_prob: 0.6
  few_cases: 5
noise:
  _target_: levelseg.transforms.RandNoiseByVarianced
  keys: image
  variance: [0, 0.1]
  prob: 0.3
brightness: {_target_: RandScaleIntensityd, keys: image, factors: 0.25, prob: 0.15}
contrast: {_target_: RandScaleIntensityFixedMeand, keys: image, factors: 0.25, preserve_range: true, prob: 0.15}
gamma_range: [0.7, 1.5]
gamma_prob: 0.3
gamma:
  _target_: OneOf
  transforms:
  - {_target_: RandAdjustContrastd, keys: image, gamma: '@gamma_range', prob: '@gamma_prob', retain_stats: true}
  - {_target_: RandAdjustContrastd, keys: image, gamma: '@gamma_range', prob: '@gamma_prob', retain_stats: true, invert_image: true}
augmentation: ['@patch', '@enhancement', '@blur', '@noise', '@brightness', '@contrast', '@gamma']
filters: [4, 8, 8]
strides:
- [1, 1, 1]
- [2, 2, 2]
- [2, 2, 2]
size_multiple: $numpy.prod(@strides, axis=0).tolist()
norm: batch
network_def:
  _target_: DynUNet
  spatial_dims: 3
  in_channels: 1
  out_channels: $len(@labels)
  filters: '@filters'
  kernel_size: $[3] * len(@strides)
  strides: '@strides'
  upsample_kernel_size: $@strides[1:]
  norm_name: '@norm'
  act_name:
  - leakyrelu
  - {negative_slope: 0.01, inplace: true}
deep_supervision: 1
background_prior: 0.95
network:
  _target_: levelseg.networks.start_as_background
  network: {_target_: levelseg.networks.DeepSupervision, network: '@network_def', levels: '@deep_supervision'}
  classes: $len(@labels)
  probability: '@background_prior'
cross_entropy: {_target_: levelseg.custom_losses.CrossEntropyLoss}
dice: {_target_: levelseg.custom_losses.SoftDiceLoss, softmax: true, to_onehot_y: true, include_background: true, batch: true}
lsf: {_target_: levelseg.custom_losses.LevelSetLoss, softmax: true, to_onehot_y: true, tau: 0.5}
gac: {_target_: levelseg.custom_losses.GeodesicActiveContourLoss, softmax: true, to_onehot_y: true, alpha: 1, reduction: mean,
  padding_mode: replicate, length_scaling: unit_step}
lsf_weight: 0.001
gac_weight: 5.0e-07
gac_scale: $3 * 160 * 160 * 80
gac_ramp: [0.5, 1]
distance: {_target_: levelseg.custom_losses.SignedDistanceLoss, softmax: true, to_onehot_y: true, spacing_mm: '@spacing_mm',
  band_mm: '$max(8, 1.25 * min(@spacing_mm))', mm_per_logit: '$@distance::band_mm / 8'}
edge: {_target_: levelseg.custom_losses.EdgeGuidedLoss, softmax: true, to_onehot_y: true, spacing_mm: '@spacing_mm', sigma_mm: 1}
distance_weight: 0.5
edge_weight: 0.6
distance_ramp: [0.1, 0.5]
edge_ramp: [0.3, 0.7]
losses:
  baseline:
    _target_: levelseg.custom_losses.WeightedSumLoss
    losses: {cross_entropy: '@cross_entropy', dice: '@dice'}
  lsf_gac:
    _target_: levelseg.custom_losses.WeightedSumLoss
    losses: {cross_entropy: '@cross_entropy', dice: '@dice', lsf: '@lsf', gac: '@gac'}
    weights: {lsf: '@lsf_weight', gac: $@gac_weight * @gac_scale}
    ramps: {gac: '@gac_ramp'}
  lsf_gac_mean:
    _target_: levelseg.custom_losses.WeightedSumLoss
    losses:
      cross_entropy: '@cross_entropy'
      dice: '@dice'
      lsf: '@lsf'
      gac: {_target_: levelseg.custom_losses.GeodesicActiveContourLoss, softmax: true, to_onehot_y: true}
    weights: {lsf: '@lsf_weight', gac: '@gac_weight'}
  distance:
    _target_: levelseg.custom_losses.WeightedSumLoss
    losses: {cross_entropy: '@cross_entropy', dice: '@dice', distance: '@distance'}
    weights: {distance: '@distance_weight'}
    ramps: {distance: '@distance_ramp'}
  edge:
    _target_: levelseg.custom_losses.WeightedSumLoss
    losses: {cross_entropy: '@cross_entropy', dice: '@dice', edge: '@edge'}
    weights: {edge: '@edge_weight'}
    ramps: {edge: '@edge_ramp'}
  distance_edge:
    _target_: levelseg.custom_losses.WeightedSumLoss
    losses: {cross_entropy: '@cross_entropy', dice: '@dice', distance: '@distance', edge: '@edge'}
    weights: {distance: '@distance_weight', edge: '@edge_weight'}
    ramps: {distance: '@distance_ramp', edge: '@edge_ramp'}
loss_function: {_target_: levelseg.config.choose, key: loss, name: '@loss', options: '@losses'}
learning_rate: 0.01
weight_decay: 0.01
mixed_precision: true
max_gradient_norm: 12
freeze_batch_norm_at: 0.75
optimizer: {_target_: levelseg.training.Muon, params: $@network.parameters(), lr: '@learning_rate', weight_decay: '@weight_decay'}
lr_decay: {_target_: levelseg.training.PolynomialDecay, power: 0.9}
early_stopping: {_target_: levelseg.training.EarlyStopping, monitor: train_loss, mode: min, patience: 100, keep: last}
precision: auto
window_size: [40, 32, 24]
overlap: 0.2
sw_batch_size: null
mirror_axes: []
mode: auto
sweep: {_target_: levelseg.inference.WindowInferer, roi_size: '@window_size', overlap: '@overlap', mode: gaussian, sw_batch_size: '@sw_batch_size',
  cval: '@pad_value', precision: '@precision', mirror_axes: '@mirror_axes', alignment: '$[max(1, side // 2) for side in @size_multiple]'}
localiser_net:
  _target_: DynUNet
  spatial_dims: 3
  in_channels: 1
  out_channels: 2
  filters: [6, 6, 6]
  kernel_size: [3, 3, 3]
  strides: [1, 2, 2]
  upsample_kernel_size: [2, 2]
  norm_name: batch
inferer:
  _target_: levelseg.inference.LocatingInferer
  sweep: '@sweep'
  localiser: {_target_: levelseg.networks.Localiser, network: '@localiser_net', pooling: '$[max(1, round(6.5 / mm)) for mm
      in @spacing_mm]', pad_value: '@pad_value'}
  run_dir: '@bundle_root'
  size_multiple: '@size_multiple'
  margin_voxels: $[round(20 / mm) for mm in @spacing_mm]
  mode: '@mode'
postprocessing:
  _target_: Compose
  transforms:
  - {_target_: levelseg.transforms.RestoreMaskd, keys: pred, image_key: image}
localiser_steps: 220
localising:
  _target_: levelseg.training.LocaliserTraining
  inferer: '@inferer'
  steps: '@localiser_steps'
  transplant: {_target_: levelseg.transforms.RandTransplantd, pad_value: '@pad_value', prob: 1}
  patches:
    _target_: levelseg.training.Patches
    batch_size: 3
    seed: '@seed'
    num_workers: 0
    transform:
      _target_: Compose
      transforms:
      - {_target_: levelseg.transforms.RandTransplantd, pad_value: '@pad_value', prob: 0.3}
      - _target_: levelseg.transforms.RandPatchd
        spatial_size: [32, 24, 24]
        pad_value: '@pad_value'
        foreground_prob: 0.6
        rotate_degrees: 40
        rotate_prob: 0.7
        zoom_range: [0.75, 1.4]
        zoom_prob: 0.7
        mirror_axes: [0, 1, 2]
      - {_target_: RandScaleIntensityFixedMeand, keys: image, factors: 0.3, prob: 0.7}
  step:
    _target_: levelseg.training.Step
    network:
      _target_: levelseg.networks.start_as_background
      network: {_target_: levelseg.networks.DeepSupervision, network: '@localiser_net', levels: 0}
      classes: 2
      probability: 0.95
    inferer: {_target_: SimpleInferer}
    loss: {_target_: DiceCELoss, softmax: true, to_onehot_y: true, batch: true}
    auxiliary_loss: '@cross_entropy'
    optimizer: {_target_: levelseg.training.Muon, params: $@localiser_net.parameters(), lr: 0.01}
    lr_decay: {_target_: levelseg.training.PolynomialDecay}
    mixed_precision: true
    max_gradient_norm: null
    freeze_batch_norm_at: 0.75
    device: '@device'
snapshot: null
cache: {_target_: levelseg.data.Cache, cache_dir: '@cache_dir', output_dir: '@output_dir', preprocessing: '@preprocessing',
  label_scheme: '@label_scheme', settings: $@snapshot.describe('preprocessing')}
train:
  preprocessing: {_target_: Compose, transforms: '@augmentation'}
  dataset:
    _target_: levelseg.training.Patches
    transform: '@train::preprocessing'
    batch_size: '@batch_size'
    seed: '@seed'
    num_workers: '@num_workers'
    shapes: {_target_: levelseg.training.VariedShapes, patch_size: '@patch_size', size_multiple: '@size_multiple', prob: '@varied_shape_prob'}
  inferer: {_target_: SimpleInferer}
  step:
    _target_: levelseg.training.Step
    network: '@network'
    inferer: '@train::inferer'
    loss: '@loss_function'
    auxiliary_loss: '@losses::baseline'
    optimizer: '@optimizer'
    lr_decay: '@lr_decay'
    mixed_precision: '@mixed_precision'
    max_gradient_norm: '@max_gradient_norm'
    freeze_batch_norm_at: '@freeze_batch_norm_at'
    device: '@device'
    distributed: '@distributed'
    compiler: {_target_: levelseg.training.Compiler, when: '@compile', patch_size: '@patch_size', graphs: $not (@varied_shape_prob
        or @distributed)}
  handlers:
  - {_target_: levelseg.training.ProgressReport}
  - {_target_: levelseg.training.HistoryFiles}
  - {_target_: levelseg.training.TensorBoardLog}
  trainer: {_target_: levelseg.training.Trainer, output_dir: '@output_dir', snapshot: '@snapshot', split: '@split', cache: '@cache',
    patches: '@train::dataset', step: '@train::step', validator: '@validate::evaluator', early_stopping: '@early_stopping',
    localising: '@localising', init: '@init', default_epochs: '@default_epochs', max_epochs: '@max_epochs', max_steps: '@max_steps',
    time_budget: '@time_budget', steps_per_epoch: '@steps_per_epoch', val_interval: '@val_interval', train_handlers: '@train::handlers'}
validate:
  preprocessing: null
  inferer: '@inferer'
  evaluator: {_target_: levelseg.training.Validator, transform: '@validate::preprocessing', inferer: '@validate::inferer',
    loss: '@loss_function', label_scheme: '@label_scheme'}
imports: [$import levelseg.config, $import levelseg]
initialize: [$levelseg.config.prepare('train'), $torch.manual_seed(@seed)]
training: ['$@train::trainer.run()']
run: ['@training']
blur:
  _target_: RandGaussianSmoothd
  keys: image
  sigma_x: [0.3, 0.9]
  sigma_y: [0.3, 0.9]
  sigma_z: [0.3, 0.9]
  prob: 0.15
enhancement:
  _target_: levelseg.transforms.RandEnhancementd
  image_key: image
  label_key: label
  levels: $[(hu - @mean_hu) / @std_hu for hu in (35, 150, 330)]
  gain_range: [0.55, 1.7]
  power_range: [0.3, 1.3]
  prob: 0
  few_cases: 2
