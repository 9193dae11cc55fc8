# A recipe for a CPU: small frames, and a light decoder.

size: 128
decoder_widths: [[128, 128], [128, 64], [64, 64], [32, 32], [24, 16], [16, 16]]
head_width: 256
batch_size: 8
learning_rate: 0.0003
default_epochs: 10
steps_per_epoch: 50
