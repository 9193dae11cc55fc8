bundle_root: null
dataset_dir: null
output_dir: null
device: auto
frames_at_a_time: 32
event_gap_frames: 10
pictures: true
label_scheme: {_target_: levelseg.labels.LabelScheme, labels: '@labels', frames: '@frames'}
preprocessing:
  _target_: Compose
  transforms:
  - {_target_: levelseg.transforms.LoadFramed, label_scheme: '@label_scheme', size: '@size', crop: '@crop'}
  - {_target_: levelseg.transforms.Clahed, _disabled_: $not @clahe, keys: image, clip: 2, tiles: 8}
network_def: '$levelseg.config.choose(''model'', @model, {''albunet'': @albunet, ''cascade'': @cascade, ''joint'': @albunet})'
inferer: {_target_: levelseg.frames.SkippingInferer, run_dir: '@bundle_root', gated: $@gated or @model == 'cascade', skip: '@skip',
  precision: '@precision'}
postprocessing:
  _target_: Compose
  transforms:
  - {_target_: levelseg.transforms.RestoreFrameMaskd}
snapshot: null
segmenter: {_target_: levelseg.frames.FrameSegmenter, run_dir: '@bundle_root', network: '@network_def', preprocessing: '@preprocessing',
  inferer: '@inferer', postprocessing: '@postprocessing', label_scheme: '@label_scheme', device: '@device'}
dataset: {_target_: levelseg.frames.FrameInputs, dataset_dir: '@dataset_dir'}
evaluator: {_target_: levelseg.frames.FrameBatch, segmenter: '@segmenter', inputs: '@dataset', output_dir: '@output_dir',
  frames_at_a_time: '@frames_at_a_time', event_gap_frames: '@event_gap_frames', pictures: '@pictures', settings: $@snapshot.describe('segmenter')}
imports: [$import levelseg.config, $import levelseg.frames, $import levelseg]
initialize: [$levelseg.config.prepare('inference')]
inference: [$@evaluator.run()]
run: ['@inference']
model: joint
squeeze: [encoder, decoder, skips]
gated: false
clahe: false
labels: {background: 0, lesion: 1}
frames: true
size: 64
crop: 1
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
precision: auto
skip: true
