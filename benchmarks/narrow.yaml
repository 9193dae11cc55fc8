# The default recipe's grid, window and depth, narrow enough to train on a CPU in a quarter of an hour.
filters: [8, 16, 32, 48, 48, 48]
freeze_batch_norm_at: 0.6
patch_size: [96, 96, 48]
window_size: [160, 160, 80]
deep_supervision: 2
background_prior: 0.98
loss: baseline
patch#foreground_prob: 0.67
weight_decay: 0
max_steps: 2000
val_interval: 10
