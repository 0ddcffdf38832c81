# Each target sets up what it needs, inside this folder.
PYTHON ?= python3
BIN := .venv/bin
export PIP_DISABLE_PIP_VERSION_CHECK = 1

.PHONY: demo test test-fast test-slow lint bench

demo: .venv/.installed
	$(BIN)/junction run tour

test: .venv/.dev-installed .tools/.installed
	$(BIN)/pytest -n 3 --dist worksteal -q

test-fast: .venv/.dev-installed
	$(BIN)/pytest -n 2 -q -m fast

test-slow: .venv/.dev-installed .tools/.installed
	$(BIN)/pytest -n 3 --dist worksteal -q -m slow

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev-installed
	$(BIN)/python -m benchmarks

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev-installed: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# The real agent CLIs. Without npm their tests are skipped, which is a failure in CI.
.tools/.installed: tests/tools.json
	mkdir -p .tools
	cp tests/tools.json .tools/package.json
	if command -v npm >/dev/null; then npm install --prefix .tools --no-package-lock --no-audit --no-fund --loglevel=error && touch $@; fi
