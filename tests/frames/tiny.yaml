# An overlay on `small` that trains in seconds, and fetches nothing.
size: 64
encoder_depth: 18
encoder_widths: [8, 8, 16, 16]
encoder_weights: null
classifier_depth: 18
classifier_weights: null
decoder_widths: [[8, 8], [8, 8], [8, 8], [8, 8], [8, 8], [4, 4]]
head_width: 16
squeeze: []
learning_rate: 0.004
default_epochs: 1
steps_per_epoch: 2
device: cpu
