PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
MINIMUMS := runs/minimums
# The Python of an environment with TIAToolbox, which is made if it is missing.
PEER ?= runs/peer/bin/python
# A checkout of another release, which `large_tables`, `reports` and `slide_speed` then time too.
RELEASED ?=
BENCHMARKS := monitoring service_listing \
	slide_speed convolutions early_refusals \
	peer predict feeding commands score_tables large_tables reports comparison ledger kinds slide_memory service_overhead \
	encoders heads model_agreement alignment_separation tcav_chance \
	service_kills alignment_speed training_busy limits learning slide_accuracy slide_checks reduced_precision early_calls \
	alignment_accuracy patch_path selection_grid false_passes false_passes_continuous guaranteed_vs_mapie interruptions \
	attempts false_passes_prognosis false_passes_levels grades prognosis reader_false_passes reader_speed continuous
ARGUMENT_peer = $(PEER)
ARGUMENT_slide_speed = $(RELEASED)
ARGUMENT_large_tables = $(RELEASED)
ARGUMENT_reports = $(RELEASED)
ARGUMENT_learning = runs/learning-$$$$
ARGUMENT_selection_grid = runs/selection-grid-$$$$

.PHONY: demo test test-minimums examples lint reference bench
.NOTPARALLEL:

demo: $(READY)
	$(BIN)/greyzone demo

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

# The same tests in an environment of their own, with every dependency at the oldest release that pyproject.toml allows.
test-minimums: $(MINIMUMS)/.ready
	OMP_NUM_THREADS=1 $(MINIMUMS)/bin/pytest -q -n 2 --dist loadfile

examples: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 -m examples

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: $(READY)
	$(BIN)/python docs/generate.py

bench: $(BENCHMARKS:%=bench-%)

bench-%: $(READY)
	$(BIN)/python -m tests.benchmarks.$* $(ARGUMENT_$*)

bench-peer: | $(PEER)

runs/peer/bin/python:
	$(PYTHON) -m venv runs/peer
	$@ -m pip install --quiet tiatoolbox==2.1.3 || { rm -r runs/peer; false; }

$(MINIMUMS)/.ready: pyproject.toml
	$(PYTHON) -m venv --clear $(MINIMUMS)
	grep -oE '"[A-Za-z0-9_.-]+>=[0-9.]+' pyproject.toml | sed 's/"//; s/>=/==/' > $(MINIMUMS)/constraints.txt
	$(MINIMUMS)/bin/python -m pip install --quiet --constraint $(MINIMUMS)/constraints.txt --editable ".[serve,cluster,dev]"
	touch $@

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[serve,cluster,dev]"
	touch $@
