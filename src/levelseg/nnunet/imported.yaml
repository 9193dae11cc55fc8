# An overlay on kidney_ct for a model from nnU-Net. Its plans then set these, and the labels, spacing, window and patch.

axes: SAR  # the direction that each axis of the network runs towards. Every size is in this order.
kernels: []
depths: []
decoder_depths: []
residual: false
nnunet_folds: 1

lesions: [tumour, tumor, cyst, lesion, cancer, mass, masses_only]
paired: [kidney, kidney_only]
dicom_codes#kidney_only: "@dicom_codes#kidney"
dicom_codes#tumor: "@dicom_codes#tumour"

network_def:
  _target_: levelseg.networks.PlannedUNet
  classes: "$len(@labels)"
  filters: "@filters"
  kernels: "@kernels"
  strides: "@strides"
  depths: "@depths"
  decoder_depths: "@decoder_depths"
  residual: "@residual"
  folds: "@nnunet_folds"
preprocessing#transforms#1:
  _target_: levelseg.transforms.ResampleAsPlannedd
  pixdim: "@spacing_mm"
  axcodes: "@axes"
  window_hu: "@window_hu"
sweep#_target_: levelseg.inference.EvenWindowInferer
sweep#cval: 0
patch#pad_value: "@sweep#cval"
sweep#alignment: null

# Fine-tuning, with nnU-Net's optimiser at a tenth of its rate.
default_epochs: 50
learning_rate: 0.001
weight_decay: 0.00003
optimizer:
  _target_: torch.optim.SGD
  params: "$@network.parameters()"
  lr: "@learning_rate"
  weight_decay: "@weight_decay"
  momentum: 0.99
  nesterov: true
  fused: true
deep_supervision: 0
background_prior: null
varied_shape_prob: 0
