# SE-AlbuNet's joint model as published. The weights are chosen on the frames that are scored, which flatters them.

crop: "$512 / 576"  # takes off GIANA's border, with its time stamp
decoder_widths: [[512, 256], [512, 256], [512, 256], [256, 64], [128, 128], [128, 32]]
decoder_norm: false
upsample_first: true
inner_split: false
learning_rate: 0.0001
default_epochs: 15
steps_per_epoch: 625  # 10,000 draws; the batch size is not published
mixed_precision: false
max_gradient_norm: null
lr_decay: {_target_: levelseg.training.StepDecay, at: "$10 / 15", factor: 0.1}
