bundle_root: null
dataset_dir: phantoms
output_dir: null
cache_dir: null
device: auto
num_workers: null
compile: false
distributed: false
model: joint
squeeze: [encoder, decoder, skips]
gated: false
clahe: false
loss: baseline
fold: 0
seed: 777
init: null
default_epochs: 10
max_epochs: 3
max_steps: null
time_budget: null
steps_per_epoch: 100
val_interval: 1
labels: {background: 0, lesion: 1}
frames: true
label_scheme: {_target_: levelseg.labels.LabelScheme, labels: '@labels', frames: '@frames'}
inner_split: true
fold_rule: {_target_: levelseg.frames.StratifiedFolds, label_scheme: '@label_scheme', folds: 5}
split: {_target_: levelseg.data.Split, dataset_dir: '@dataset_dir', fold: '@fold', rule: '@fold_rule', frames: '@frames',
  inner: '@inner_split'}
size: 64
crop: 1
patch_size: ['@size', '@size']
preprocessing:
  _target_: Compose
  transforms:
  - {_target_: levelseg.transforms.LoadFramed, label_scheme: '@label_scheme', size: '@size', crop: '@crop'}
  - {_target_: levelseg.transforms.Clahed, _disabled_: $not @clahe, keys: image, clip: 2, tiles: 8}
batch_size: 8
colour:
  _target_: levelseg.transforms.RandColourShiftd
  keys: image
  shifts: [8, 30, 30]
  prob: 0
as_tensors:
  _target_: EnsureTyped
  keys: [image, label]
  dtype: $torch.float32
  track_meta: false
turn: {_target_: levelseg.transforms.RandTurnFramed, degrees: 90, prob: 0.5, flip_prob: 0.5}
augmentation: ['@colour', '@turn', '@as_tensors']
encoder_depth: 18
encoder_widths: [8, 8, 8, 8]
encoder_weights: null
fixed_stages: 2
decoder_widths:
- [4, 4]
- [4, 4]
- [4, 4]
- [4, 4]
- [8, 8]
- [8, 8]
decoder_norm: true
upsample_first: false
head_width: 16
classifier_depth: 34
classifier_weights: imagenet
albunet:
  _target_: levelseg.networks.AlbuNet
  encoder: {_target_: levelseg.networks.Encoder, depth: '@encoder_depth', weights: '@encoder_weights', widths: '@encoder_widths',
    fixed_stages: '@fixed_stages'}
  decoder_widths: '@decoder_widths'
  decoder_norm: '@decoder_norm'
  upsample_first: '@upsample_first'
  squeeze: '@squeeze'
  head_width: $@head_width if @model == 'joint' else None
cascade:
  _target_: levelseg.networks.Cascade
  _disabled_: $@model != 'cascade'
  segmenter: '@albunet'
  classifier: {_target_: levelseg.networks.Encoder, _disabled_: $@model != 'cascade', depth: '@classifier_depth', weights: '@classifier_weights',
    widths: '@encoder_widths', fixed_stages: '@fixed_stages'}
network_def: '$levelseg.config.choose(''model'', @model, {''albunet'': @albunet, ''cascade'': @cascade, ''joint'': @albunet})'
network: {_target_: levelseg.networks.DeepSupervision, network: '@network_def', levels: 0}
classifies: $@model != 'albunet'
lsf_weight: 0.001
gac_weight: 5.0e-06
gac_ramp: [0.5, 1]
distance_weight: 0.5
distance_ramp: [0.1, 0.5]
edge_weight: 0.6
edge_ramp: [0.3, 0.7]
losses:
  baseline: {_target_: levelseg.custom_losses.JointLoss, kind: 1, classifies: '@classifies'}
  joint_2: {_target_: levelseg.custom_losses.JointLoss, kind: 2, classifies: '@classifies'}
  joint_3: {_target_: levelseg.custom_losses.JointLoss, kind: 3, classifies: '@classifies'}
  lsf_gac:
    _target_: levelseg.custom_losses.JointLoss
    classifies: '@classifies'
    boundary:
      lsf: {_target_: levelseg.custom_losses.LevelSetLoss, sigmoid: true}
      gac: {_target_: levelseg.custom_losses.GeodesicActiveContourLoss, sigmoid: true, padding_mode: replicate, length_scaling: unit_step}
    weights: {lsf: '@lsf_weight', gac: $@gac_weight * 512 * 512}
    ramps: {gac: '@gac_ramp'}
  distance:
    _target_: levelseg.custom_losses.JointLoss
    classifies: '@classifies'
    boundary:
      distance:
        _target_: levelseg.custom_losses.SignedDistanceLoss
        spacing_mm: [1, 1]
        sigmoid: true
    weights: {distance: '@distance_weight'}
    ramps: {distance: '@distance_ramp'}
  edge:
    _target_: levelseg.custom_losses.JointLoss
    classifies: '@classifies'
    boundary:
      edge:
        _target_: levelseg.custom_losses.EdgeGuidedLoss
        spacing_mm: [1, 1]
        sigmoid: true
    weights: {edge: '@edge_weight'}
    ramps: {edge: '@edge_ramp'}
loss_function: {_target_: levelseg.config.choose, key: loss, name: '@loss', options: '@losses'}
learning_rate: 0.005
mixed_precision: true
max_gradient_norm: 1
optimizer: {_target_: torch.optim.Adam, params: $@network.parameters(), lr: '@learning_rate', fused: true}
lr_decay: {_target_: levelseg.training.PolynomialDecay, power: 0.9}
early_stopping: {_target_: levelseg.training.EarlyStopping, monitor: val_loss, mode: min, patience: null, keep: best}
precision: auto
skip: true
inferer: {_target_: levelseg.frames.SkippingInferer, run_dir: '@bundle_root', gated: $@gated or @model == 'cascade', skip: '@skip',
  precision: '@precision'}
postprocessing:
  _target_: Compose
  transforms:
  - {_target_: levelseg.transforms.RestoreFrameMaskd}
snapshot: null
cache: {_target_: levelseg.data.Cache, cache_dir: '@cache_dir', output_dir: '@output_dir', preprocessing: '@preprocessing',
  label_scheme: '@label_scheme', settings: $@snapshot.describe('preprocessing')}
train:
  preprocessing: {_target_: Compose, transforms: '@augmentation'}
  dataset: {_target_: levelseg.training.Patches, transform: '@train::preprocessing', batch_size: '@batch_size', seed: '@seed',
    num_workers: '@num_workers'}
  inferer: {_target_: SimpleInferer}
  step:
    _target_: levelseg.training.Step
    network: '@network'
    inferer: '@train::inferer'
    loss: '@loss_function'
    auxiliary_loss: '@loss_function'
    optimizer: '@optimizer'
    lr_decay: '@lr_decay'
    mixed_precision: '@mixed_precision'
    max_gradient_norm: '@max_gradient_norm'
    device: '@device'
    distributed: '@distributed'
    compiler: {_target_: levelseg.training.Compiler, when: '@compile', patch_size: '@patch_size', graphs: false}
  handlers:
  - {_target_: levelseg.training.ProgressReport}
  - {_target_: levelseg.training.HistoryFiles}
  - {_target_: levelseg.training.TensorBoardLog}
  trainer:
    _target_: levelseg.training.Trainer
    output_dir: '@output_dir'
    snapshot: '@snapshot'
    split: '@split'
    cache: '@cache'
    patches: '@train::dataset'
    step: '@train::step'
    validator: '@validate::evaluator'
    early_stopping: '@early_stopping'
    localising: {_target_: levelseg.frames.threshold.SkipThreshold, inferer: '@validate::inferer', wanted: $@inner_split and
        @model == 'joint'}
    init: '@init'
    default_epochs: '@default_epochs'
    max_epochs: '@max_epochs'
    max_steps: '@max_steps'
    time_budget: '@time_budget'
    steps_per_epoch: '@steps_per_epoch'
    val_interval: '@val_interval'
    train_handlers: '@train::handlers'
validate:
  preprocessing: '@as_tensors'
  inferer: {_target_: levelseg.frames.SkippingInferer, run_dir: null, gated: false, precision: '@precision'}
  evaluator: {_target_: levelseg.training.Validator, transform: '@validate::preprocessing', inferer: '@validate::inferer',
    loss: '@loss_function', label_scheme: '@label_scheme', batch_size: '@batch_size', to_classes: $levelseg.frames.class_scores}
imports: [$import levelseg.config, $import levelseg.frames, $import levelseg]
initialize: [$levelseg.config.prepare('train'), $torch.manual_seed(@seed)]
training: ['$@train::trainer.run()']
run: ['@training']
