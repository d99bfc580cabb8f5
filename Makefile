# `make demo` and `make test` need only Python 3.11 or later. They install into $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint examples notebooks wheel-check

demo: $(VENV)/.core
	$(BIN)/crowdgrade demo

test: $(VENV)/.development
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m "not example"

# Run the code in the README, the docs and the notebooks.
examples: $(VENV)/.development
	$(BIN)/pytest -n auto --maxprocesses 4 -m example

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Run the notebooks again and store their outputs.
notebooks: $(VENV)/.development
	PATH="$(abspath $(BIN)):$$PATH" jupyter-execute --inplace notebooks/*.ipynb

wheel-check:
	.ci/check-wheel $(PYTHON)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.development: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[test,lint]"
	touch $@
