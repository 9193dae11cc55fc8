# A recipe for a CPU and a few cases: a narrow network on a coarse grid, with strong augmentation.
# That slows the learning of tumours, so it becomes rarer in proportion beyond `few_cases`.

spacing_mm: [3, 3, 3]
window_hu: [-200, 600]  # in the published window, bone looks like a bright kidney
patch_size: [40, 32, 32]
batch_size: 3
filters: [16, 32, 64, 96]
strides: [[1, 1, 1], [2, 2, 2], [2, 2, 2], [2, 2, 2]]
deep_supervision: 1
# With batch norm the network takes any size, and a large window is both faster and better than many patches.
window_size: [128, 96, 80]
overlap: 0.2
varied_shape_prob: 0
localiser_steps: 0  # a whole sweep takes about a second

default_epochs: 30
steps_per_epoch: 100
val_interval: 3

patch#foreground_prob: 0.85
patch#rotate_degrees: 25
patch#rotate_prob: 0.8
patch#zoom_range: [0.75, 1.3]
patch#zoom_prob: 0.8
patch#warp_mm: 8
patch#warp_prob: 0.6
patch#few_cases: 5
noise#prob: 0.3
gamma_prob: 0.3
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
  levels: "$[(hu - @mean_hu) / @std_hu for hu in (35, 150, 330)]"
  gain_range: [0.55, 1.7]
  power_range: [0.3, 1.3]
  prob: 0.7
  few_cases: 2
augmentation: ["@patch", "@enhancement", "@blur", "@noise", "@brightness", "@contrast", "@gamma"]
