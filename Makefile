PYTHON ?= python3
UV ?= uv
NEWEST_PYTHON ?= 3.15
OLDEST_PYTHON ?= 3.11
BIN := .venv/bin
PIP := $(BIN)/python -m pip
# Not --quiet: pip's lines are the only sign of life in a download of several minutes.
INSTALL := $(PIP) install --constraint constraints.txt --editable

.PHONY: demo test lint bench test-versions test-newest test-lowest

# The store is shown first, since it needs neither PyTorch nor a model.
demo: .venv/bare-installed
	$(BIN)/beliefkit demo --part store
	@$(MAKE) --no-print-directory .venv/demo-installed
	$(BIN)/beliefkit demo --part soba

test: .venv/test-installed
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: .venv/test-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Smoke-tests the package, without extras or constraints.txt, at both ends of the ranges in pyproject.toml.
test-versions: test-newest test-lowest

test-newest: VERSION_PYTHON = $(NEWEST_PYTHON)
test-newest: RESOLUTION = highest
test-lowest: VERSION_PYTHON = $(OLDEST_PYTHON)
test-lowest: RESOLUTION = lowest-direct
test-newest test-lowest: test-%:
	$(UV) venv --quiet --clear --python $(VERSION_PYTHON) .venv-$*
	$(UV) pip install --quiet --python .venv-$* --resolution $(RESOLUTION) --reinstall-package beliefkit .
	.venv-$*/bin/python .ci/smoke_test.py

bench: .venv/test-installed .venv-peers/installed
	$(BIN)/python -m benchmarks.speed $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/bare-installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing beliefkit into .venv. This is done once."
	$(INSTALL) .
	touch $@

.venv/demo-installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing PyTorch into .venv. This is done once, and takes a few minutes."
	$(INSTALL) '.[local]'
	touch $@

.venv/test-installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing beliefkit, its extras and the test tools into .venv. This is done once, and takes a few minutes."
	$(INSTALL) '.[local,text-models,dask,postgres,serve,kaggle,inspect,langgraph,openai-agents,pydantic-ai,dev]'
	touch $@ .venv/bare-installed .venv/demo-installed

.venv-peers/installed: benchmarks/peers.txt constraints.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --constraint constraints.txt --requirement benchmarks/peers.txt
	touch $@
