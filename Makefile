# `make demo` and `make test` need only Python 3.11 or later. They install into $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/pip install --quiet --disable-pip-version-check

.PHONY: demo install test examples lint docs notebooks hooks wheel-check

demo: $(VENV)/.core
	$(BIN)/crowdgrade demo

install: $(VENV)/.development

test: $(VENV)/.development
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m "not example" $(ONLY)

# Run the code in the docstrings, the README, the docs and the notebooks.
examples: $(VENV)/.development
	$(BIN)/pytest -n auto --maxprocesses 4 -m example $(ONLY)

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

# Build the manual in build/site.
docs: $(VENV)/.development
	PATH="$(abspath $(BIN)):$$PATH" NO_MKDOCS_2_WARNING=1 mkdocs build

# Run the notebooks again and store their outputs.
notebooks: $(VENV)/.development
	PATH="$(abspath $(BIN)):$$PATH" jupyter-execute --inplace notebooks/*.ipynb

hooks: $(VENV)/.development
	$(INSTALL) pre-commit
	$(BIN)/pre-commit install

wheel-check:
	.ci/check-wheel $(PYTHON)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

$(VENV)/.development: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable ".[test,lint,docs]"
	touch $@
