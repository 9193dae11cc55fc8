PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# For the benchmarks of test-gpu: the folder that holds kits19_3mm and kits19_labels, and one to work in.
DATA ?= data
WORK ?= runs/benchmarks
ON_A_GPU = $(DATA) $(WORK) --nnunet_python $(WORK)/nnunet_env/bin/python --device cuda

.PHONY: install demo serve test test-full test-gpu lint

install: $(VENV)/.installed

$(VENV)/.installed: setup.cfg constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,dicom,video,clahe,onnx]"
	touch $@

demo: install
	$(BIN)/levelseg demo

# RUN may be a bundle's name, to begin with no model.
RUN ?= kidney_ct
serve: install
	$(BIN)/levelseg serve "$(RUN)" "$(or $(STUDIES),$(error give the folder of scans as STUDIES=...))" --install $(OPTIONS)

# Two files at a time, with one thread each: most tests are too small to use more.
test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

test-full: install
	$(BIN)/python -m pytest -m ""

test-gpu: install
	$(BIN)/python -m pytest -m gpu
	test -x $(WORK)/nnunet_env/bin/nnUNetv2_train || benchmarks/peers/nnunet_env.sh $(WORK)/nnunet_env
	$(BIN)/python -m benchmarks.training $(ON_A_GPU) --parts steps
	$(BIN)/python -m benchmarks.inference $(ON_A_GPU) --parts speed

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
