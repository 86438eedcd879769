PYTHON ?= python3
BIN := .venv/bin

.PHONY: test test-lowest lint demo bench

test: .venv/installed
	@.ci/install-tools
	@$(BIN)/python -m compileall -q pjrt_vendor
	$(BIN)/pytest -n auto

# The same tests, on the lowest version that pyproject.toml allows of each dependency.
test-lowest:
	@.ci/install-tools
	$(PYTHON) -m venv --clear build/lowest
	sed -nE 's/^    "(.+)>=(.+)",$$/\1==\2/p' pyproject.toml > build/lowest/pins.txt
	build/lowest/bin/python -m pip install --quiet --constraint build/lowest/pins.txt --editable ".[dev]"
	build/lowest/bin/pytest -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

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
