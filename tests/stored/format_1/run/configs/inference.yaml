bundle_root: null
dataset_dir: null
output_dir: null
device: auto
ensemble: []
probabilities: false
uncertainty: false
distances: false
pictures: true
picture_window_hu: [-160, 300]
shard: null
output_format: same
label_scheme: {_target_: levelseg.labels.LabelScheme, labels: '@labels', regions: '@regions', label_map: '@label_map', dicom_codes: '@dicom_codes',
  lesions: '@lesions', paired: '@paired', tolerances_mm: '@tolerances_mm'}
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
snapshot: null
segmenter:
  _target_: levelseg.inference.Segmenter
  run_dir: '@bundle_root'
  network: '@network_def'
  preprocessing: '@preprocessing'
  inferer: '@inferer'
  postprocessing: '@postprocessing'
  label_scheme: '@label_scheme'
  device: '@device'
  ensemble: {_target_: levelseg.inference.load_ensemble, runs: '@ensemble', snapshot: '@snapshot'}
dataset: {_target_: levelseg.inference.Scans, dataset_dir: '@dataset_dir', output_format: '@output_format', shard: '@shard'}
evaluator: {_target_: levelseg.inference.Batch, segmenter: '@segmenter', scans: '@dataset', output_dir: '@output_dir', probabilities: '@probabilities',
  uncertainty: '@uncertainty', distances: '@distances', pictures: '@pictures', window_hu: '@picture_window_hu', settings: $@snapshot.describe('segmenter')}
imports: [$import levelseg.config, $import levelseg]
initialize: [$levelseg.config.prepare('inference')]
inference: [$@evaluator.run()]
run: ['@inference']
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
spacing_mm: [9, 9, 9]
window_hu: [-200, 600]
mean_hu: 101
std_hu: 76.9
pad_value: $(@window_hu::0 - @mean_hu) / @std_hu
filters: [4, 8, 8]
strides:
- [1, 1, 1]
- [2, 2, 2]
- [2, 2, 2]
size_multiple: $numpy.prod(@strides, axis=0).tolist()
norm: batch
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
