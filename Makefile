PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# Name some to run only those: make bench BENCHMARKS="score_tables predict"
BENCHMARKS ?= score_tables comparison ledger predict slide_memory slide_accuracy reduced_precision early_calls \
	service_overhead service_kills alignment_accuracy $(if $(SLIDE),alignment_speed) patch_path training_busy \
	learning selection_grid false_passes guaranteed_vs_mapie interruptions limits
ARGUMENT_learning = runs/learning-$$$$
ARGUMENT_selection_grid = runs/selection-grid-$$$$
ARGUMENT_alignment_speed = $(SLIDE)

.PHONY: demo test examples lint reference bench

demo: $(READY)
	$(BIN)/greyzone demo

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

examples: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 -m examples

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: $(READY)
	$(BIN)/python docs/generate.py

bench: $(READY)
	$(foreach name,$(BENCHMARKS),$(BIN)/python -m tests.benchmarks.$(name) $(ARGUMENT_$(name)) &&) true

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[serve,cluster,dev]"
	touch $@
