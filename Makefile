PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-device lint bench

demo: $(VENV)/.has-all
	$(BIN)/edge-runtime demo

test: $(VENV)/.has-test
	$(BIN)/pytest -q

# As root on x86-64 Debian 12. It installs the emulators that it lacks.
test-device: $(VENV)/.has-test
	$(BIN)/pytest -v -s -m device --timeout 3600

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
