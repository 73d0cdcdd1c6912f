PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
SAMPLE = fortran_samples/basics/calls.f --head calls --wrt x --of y

.PHONY: demo test test-slow test-extras test-flang lint benchmark generated compiler clean

demo: $(VENV)/installed compiler
	$(BIN)/odyssey cotangent $(SAMPLE) -o build/demo
	cat build/demo/*.f
	$(BIN)/odyssey check $(SAMPLE) --set n=3 --set m=3

test: $(VENV)/installed-dev compiler
	@sh scripts/install-tools lapack $(PYTHON)
	@$(BIN)/python -m compileall -q odyssey  # for the many tests that start Python
	$(BIN)/pytest -q -n 2 -m 'not slow'

# More random programs, and the tests that take longest.
test-slow: $(VENV)/installed-dev compiler
	@sh scripts/install-tools lapack $(PYTHON)
	$(BIN)/pytest -q -n 2 -m slow

# JAX, PyTorch, and wheels in new environments.
test-extras: $(VENV)/installed-dev compiler
	$(BIN)/pip install --quiet --disable-pip-version-check torch==2.13.0 --editable '.[jax,torch]'
	$(BIN)/pytest -q -n 2 tests/extras

# The samples, `check` and `load`, through LLVM flang.
test-flang: $(VENV)/installed-dev compiler
	flang=$$(sh scripts/install-tools flang $(PYTHON)) && \
	FLANG=$$flang $(BIN)/pytest -q -n 2 tests/flang

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make benchmark PLOT=docs/benchmark.png` also draws the results.
benchmark: $(VENV)/installed $(if $(PLOT),$(VENV)/installed-plot) compiler
	$(BIN)/python -m benchmark $(if $(PLOT),--plot "$(PLOT)")

generated: $(VENV)/installed
	$(BIN)/odyssey generate generated

compiler:
	@sh scripts/install-tools compiler $(PYTHON)

clean:
	rm -rf build dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Odyssey needs Python 3.11 or later. Name one with: make PYTHON=...")'
	@sh scripts/install-tools venv $(PYTHON)
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ $(VENV)/installed
