PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/.has-all
	$(BIN)/edge-runtime demo

test: $(VENV)/.has-test
	$(BIN)/pytest -q

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-all $(VENV)/.has-bench
	$(BIN)/python -m tools.bench

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra, so that a target installs only what it needs, and only once.
$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
