# Each target sets up what it needs in .venv. CONTRIBUTING.md says what they do.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check -c constraints.txt
PYTEST := $(BIN)/pytest -q --dist worksteal --ignore tests/browser
export PATH := $(CURDIR)/.venv/servers/bin:$(PATH)
# The install compiles no bytecode, so the first import must keep it, or every process is slow.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-quick test-slow browser docs lint servers chaos bench
.PHONY: breaks check-install check-upgrade check-compose check-llm

run: .venv/.run
	$(BIN)/oplt serve $(ARGS)

test: servers
	$(MAKE) --no-print-directory -j 2 lint test-quick

# Tests often wait for a server, so three processes keep two cores busy.
test-quick: servers
	$(PYTEST) -n 3 -m "not slow"

test-slow: servers
	$(PYTEST) -n 2 -m slow

browser: servers
	sh scripts/install-browser
	$(BIN)/pytest -q tests/browser

# Zensical's cache would miss a change to what docs/hooks/ reads.
docs: .venv/.dev .venv/.docs
	$(BIN)/python -m zensical build --strict --clean
	$(BIN)/python -m tests.docs.built

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

servers: .venv/.dev
	sh scripts/install-servers

chaos: servers
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/.bench servers
	$(if $(DATA),,$(error Name the data folder: make bench DATA=path))
	$(BIN)/python -m benchmarks $(DATA) $(ARGS)

breaks: .venv/.dev
	$(if $(SINCE),,$(error Name the last release: make breaks SINCE=tag))
	$(BIN)/python -m tests.docs.breaks $(SINCE)

check-install: .venv/.dev
	$(BIN)/python -m tests.install $(ARGS)

check-upgrade: servers
	$(BIN)/python -m tests.upgrade $(ARGS)

check-llm: .venv/.dev
	sh scripts/install-llama
	OPLT_TEST_LLM=HuggingFaceTB/SmolLM2-135M-Instruct $(BIN)/pytest -q tests/command/labelling/test_real_server.py

check-compose:
	sh scripts/check-compose

# Without Debian's python3-venv, venv fails halfway and leaves a Python with no pip.
$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "oplt needs Python 3.11+")'
	$(PYTHON) -m venv .venv || { rm -f $@; exit 1; }

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

.venv/.dev .venv/.docs .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[$*]'
	touch $@
