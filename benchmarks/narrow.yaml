# The default recipe's grid, patch and depth, narrow enough to train on a CPU in ten minutes.
filters: [8, 16, 32, 48, 48, 48]
batch_size: 1
deep_supervision: 2
background_prior: 0.98
loss: baseline
mode: auto
varied_shape_prob: 0.85
patch#foreground_prob: 0.6
optimizer: {_target_: levelseg.training.Muon, params: "$@network.parameters()", lr: "@learning_rate"}
max_steps: 900
val_interval: 10
