# An overlay on `small` that trains in seconds, and fetches nothing.
size: 64
encoder_depth: 18
encoder_widths: [8, 16, 24, 32]
encoder_weights: null
classifier_depth: 18
classifier_weights: null
decoder_widths: [[8, 8], [8, 8], [8, 8], [8, 8], [8, 8], [8, 8]]
head_width: 64
squeeze: []
learning_rate: 0.003
batch_size: 8
default_epochs: 1
steps_per_epoch: 2
device: cpu
