# A recipe for a CPU: small frames, and an encoder of which only the shallow half learns.

size: 128
fixed_stages: 2
head_width: 256
learning_rate: 0.002
max_gradient_norm: 1
default_epochs: 10
steps_per_epoch: 40
