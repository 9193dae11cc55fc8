# Segments every video and frame under dataset_dir into output_dir.

bundle_root: null  # by default, the folder above this file
dataset_dir: null
output_dir: null
device: auto
frames_at_a_time: 32
event_gap_frames: 10  # positive frames with up to so many others between them are one event
pictures: true  # in report.html

# These are described once, in train.yaml. A run folder holds this file with them written out.
training_config:
  _target_: levelseg.config.training_config
  bundle_root: "@bundle_root"
  default: capsule_endoscopy
label_scheme: "$@training_config.get_parsed_content('label_scheme')"
preprocessing: "$@training_config.get_parsed_content('preprocessing')"
network_def: "$@training_config.get_parsed_content('network_def')"
inferer: "$@training_config.get_parsed_content('inferer')"
postprocessing: "$@training_config.get_parsed_content('postprocessing')"

snapshot: null  # this config as it was called, which `initialize` puts here
segmenter:
  _target_: levelseg.frames.FrameSegmenter
  run_dir: "@bundle_root"
  network: "@network_def"
  preprocessing: "@preprocessing"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  label_scheme: "@label_scheme"
  device: "@device"
dataset: {_target_: levelseg.frames.FrameInputs, dataset_dir: "@dataset_dir"}
evaluator:
  _target_: levelseg.frames.FrameBatch
  segmenter: "@segmenter"
  inputs: "@dataset"
  output_dir: "@output_dir"
  frames_at_a_time: "@frames_at_a_time"
  event_gap_frames: "@event_gap_frames"
  pictures: "@pictures"
  settings: "$@snapshot.describe('segmenter')"

imports: ["$import levelseg.config", "$import levelseg"]
initialize: ["$levelseg.config.prepare('inference')"]
inference: ["$@evaluator.run()"]
run: ["@inference"]
