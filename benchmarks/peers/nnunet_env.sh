#!/bin/sh
# Create nnU-Net's own virtual environment, for the inference benchmark.
set -eu
dir=${1:?usage: nnunet_env.sh DIR}

python3 -m venv "$dir"
# The same torch as levelseg's, so that the comparison is between the pipelines.
"$dir/bin/python" -m pip install --no-compile torch==2.13.0 nnunetv2==2.8.1
# Only nnU-Net's transformers use these. PyPI's torchvision fails to import beside a CPU build of torch,
# and the hub's client can send telemetry.
"$dir/bin/python" -m pip uninstall --yes timm torchvision huggingface_hub
# Without bytecode, the first timed run would pay for compiling. One file of torch needs Python 3.12.
"$dir/bin/python" -m compileall -qq "$dir/lib" || true
