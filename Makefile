PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST ?= .venv-lowest

.PHONY: demo test test-lowest lint bench

demo: $(VENV)/.installed
	$(BIN)/separatrix demo

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n auto $(ARGS)

# The tests on the lowest version of each dependency that pyproject.toml allows. PYTHON must be 3.11.
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/python -m pytest -n auto $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY picks workloads by number or name, as in: make bench ONLY="1 7"
bench: $(VENV)/.bench
	$(BIN)/python -m compileall -q src
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY) $(ARGS)

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.installed requirements-dev.txt requirements-test.txt
	$(BIN)/python -m pip install --quiet --requirement requirements-dev.txt
	@touch $@

$(VENV)/.bench: $(VENV)/.dev benchmarks/requirements.txt
	$(BIN)/python -m pip install --quiet --requirement benchmarks/requirements.txt
	@touch $@

$(LOWEST)/.installed: pyproject.toml requirements-test.txt
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv==0.14.0
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST)/bin/python --resolution lowest-direct \
		--editable ".[dask,onnx,stats]" --requirement requirements-test.txt
	@touch $@
