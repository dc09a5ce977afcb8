VENV ?= .venv
PYTHON = $(VENV)/bin/python
SYSTEM_PYTHON ?= $(shell command -v python3.11 || command -v python3)

.PHONY: demo test lint train

demo: $(VENV)/base
	$(VENV)/bin/guardrails-gt demo

test: $(VENV)/dev
	$(VENV)/bin/guardrails-gt warm
	$(PYTHON) -m pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

train: $(VENV)/train
	$(PYTHON) -m training.rebuild

$(PYTHON):
	$(SYSTEM_PYTHON) -m venv $(VENV)

# Each of these files records that a set of dependencies is installed.
$(VENV)/base: pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install --quiet --editable .
	touch $@

$(VENV)/dev $(VENV)/train $(VENV)/ray: $(VENV)/%: pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install --quiet --editable '.[$*]'
	touch $@
