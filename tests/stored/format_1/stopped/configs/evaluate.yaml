# An overlay on inference.yaml: segments a labelled data set, then scores the masks into output_dir.

scoring:
  _target_: levelseg.evaluation.evaluate
  _mode_: callable
  predictions: "@output_dir"
  truth: "@dataset_dir"
  output_dir: "@output_dir"
  label_scheme: "@label_scheme"
evaluation: ["$@evaluator.run()", "$@scoring()"]
run: ["@evaluation"]
