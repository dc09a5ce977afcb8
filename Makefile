VENV ?= .venv
PYTHON = $(VENV)/bin/python
SYSTEM_PYTHON ?= $(shell command -v python3.11 || command -v python3)

.PHONY: demo test lint monitor accuracy benchmarks peers test-ray test-llama test-packaging train
.PHONY: test-clients test-deploy

demo: $(VENV)/base
	$(VENV)/bin/guardrails-gt demo

test: $(VENV)/dev
	$(VENV)/bin/guardrails-gt warm
	$(VENV)/bin/guardrails-gt warm --fast --language de
	$(PYTHON) -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: $(VENV)/dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

monitor: $(VENV)/base
	$(PYTHON) examples/monitor.py

accuracy: $(VENV)/base
	$(PYTHON) -m benchmarks.accuracy
	$(PYTHON) -m benchmarks.references

benchmarks: $(VENV)/dev $(VENV)/train
	$(PYTHON) -m benchmarks.speed
	$(PYTHON) -m benchmarks.streams
	$(PYTHON) -m benchmarks.traces
	$(PYTHON) -m benchmarks.scale
	$(PYTHON) -m benchmarks.console
	$(PYTHON) -m benchmarks.load
	$(PYTHON) -m benchmarks.service

peers: $(VENV)/dev build/dynamiq build/ragas
	$(PYTHON) -m benchmarks.peers

build/dynamiq:
	$(SYSTEM_PYTHON) -m venv $@ && $@/bin/pip install --quiet dynamiq==0.69.0

build/ragas:
	$(SYSTEM_PYTHON) -m venv $@ && $@/bin/pip install --quiet ragas==0.4.3 'langchain-community<0.4.2'

# These need large installs, so `make test` leaves them out.
test-ray: $(VENV)/dev $(VENV)/ray
	$(PYTHON) -m pytest tests/on_request/test_ray.py

test-llama: $(VENV)/dev
	$(PYTHON) -m pip install --quiet gguf ml-dtypes
	$(PYTHON) -m pytest tests/on_request/test_llama_server.py

test-packaging: $(VENV)/dev
	$(PYTHON) -m pip install --quiet uv
	$(PYTHON) -m pytest tests/on_request/test_packaging.py

test-clients: $(VENV)/dev build/litellm build/schemathesis
	LITELLM=$(CURDIR)/build/litellm/bin/litellm SCHEMATHESIS=$(CURDIR)/build/schemathesis/bin/st \
		$(PYTHON) -m pytest tests/on_request/test_service_clients.py

build/litellm:
	$(SYSTEM_PYTHON) -m venv $@ && $@/bin/pip install --quiet 'litellm[proxy]==1.108.22'

build/schemathesis:
	$(SYSTEM_PYTHON) -m venv $@ && $@/bin/pip install --quiet schemathesis

test-deploy: $(VENV)/dev
	$(PYTHON) -m pytest tests/on_request/test_deploy.py

# PUBLIC is the folder of public data; training/README.md says what it holds.
train: $(VENV)/train
	for model in large small multilingual; do for step in rebuild calibrate; do \
		$(PYTHON) -m training.$$step $$model $(if $(PUBLIC),--public $(PUBLIC)) || exit; \
	done; done
	$(PYTHON) -m training.matcher $(if $(PUBLIC),--public $(PUBLIC))

$(PYTHON):
	$(SYSTEM_PYTHON) -m venv $(VENV)

# Each of these files records that a set of dependencies is installed.
$(VENV)/base: pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install --quiet --editable .
	touch $@

$(VENV)/dev $(VENV)/train $(VENV)/ray: $(VENV)/%: pyproject.toml | $(PYTHON)
	$(PYTHON) -m pip install --quiet --editable '.[$*]'
	touch $@
