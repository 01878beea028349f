PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
BENCHMARKS ?= $(basename $(notdir $(wildcard tests/benchmarks/*.py)))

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
	@for name in $(BENCHMARKS); do echo "== $$name"; $(BIN)/python -m tests.benchmarks.$$name || exit; done

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[serve,cluster,dev]"
	touch $@
