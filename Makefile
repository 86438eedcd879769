PYTHON ?= python3
BIN := .venv/bin

.PHONY: test lint demo bench

test: .venv/installed
	@.ci/install-tools
	@$(BIN)/python -m compileall -q pjrt_vendor
	$(BIN)/pytest -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

demo: .venv/installed
	@$(BIN)/python -m tests.support.demo build/demo

bench: .venv/installed build/peers/installed
	@$(BIN)/python -m benchmarks --peers build/peers/bin $(BENCH)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

build/peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv build/peers
	build/peers/bin/python -m pip install --quiet --requirement $<
	touch $@
