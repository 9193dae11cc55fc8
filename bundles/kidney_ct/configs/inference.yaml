# Segments every scan under dataset_dir into output_dir.

bundle_root: null  # by default, the folder above this file
dataset_dir: null
output_dir: null
device: auto  # or several, such as cuda:0,cuda:1 or cuda:all
ensemble: []  # other runs, whose probabilities are averaged with this one's
probabilities: false  # whether each label also gets a probability map
uncertainty: false  # whether each scan gets an uncertainty map
distances: false  # whether each label gets a signed distance map
pictures: true  # in report.html
picture_window_hu: [-160, 300]
shard: null  # i/n: every nth input, from the ith on
output_format: same  # as each scan, with DICOM SEG for DICOM; or nifti, nrrd

# These are described once, in train.yaml. A run folder holds this file with them written out.
training_config:
  _target_: levelseg.config.training_config
  bundle_root: "@bundle_root"
  default: kidney_ct
label_scheme: "$@training_config.get_parsed_content('label_scheme')"
preprocessing: "$@training_config.get_parsed_content('preprocessing')"
network_def: "$@training_config.get_parsed_content('network_def')"
inferer: "$@training_config.get_parsed_content('inferer')"
postprocessing: "$@training_config.get_parsed_content('postprocessing')"

snapshot: null  # this config as it was called, which `initialize` puts here
segmenter:
  _target_: levelseg.inference.Segmenter
  run_dir: "@bundle_root"
  network: "@network_def"
  preprocessing: "@preprocessing"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  label_scheme: "@label_scheme"
  device: "@device"
  ensemble: {_target_: levelseg.inference.load_ensemble, runs: "@ensemble", snapshot: "@snapshot"}
dataset:
  _target_: levelseg.inference.Scans
  dataset_dir: "@dataset_dir"
  output_format: "@output_format"
  shard: "@shard"
evaluator:
  _target_: levelseg.inference.Batch
  segmenter: "@segmenter"
  scans: "@dataset"
  output_dir: "@output_dir"
  probabilities: "@probabilities"
  uncertainty: "@uncertainty"
  distances: "@distances"
  pictures: "@pictures"
  window_hu: "@picture_window_hu"
  settings: "$@snapshot.describe('segmenter')"

imports: ["$import levelseg.config", "$import levelseg"]
initialize: ["$levelseg.config.prepare('inference')"]
inference: ["$@evaluator.run()"]
run: ["@inference"]
