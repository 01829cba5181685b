PYTHON ?= python3
BIN := .venv/bin

QUESTION ?= Where is the default limit on an agent's turns set, and what is its value?

.PHONY: demo test test-slow fuzz benchmarks lint

demo: .venv/.local
	$(BIN)/depute run Explore "$(QUESTION)" $(ARGS) < /dev/null

test: .venv/.test
	$(BIN)/pytest -q -n auto --dist worksteal $(ARGS)

test-slow: .venv/.test
	$(BIN)/pytest -q -m slow $(ARGS)

fuzz: .venv/.test
	$(BIN)/pytest -q -n auto -m "" --hypothesis-profile=long tests/fuzz $(ARGS)

benchmarks: .venv/.test
	$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/depute lint --strict --house .

.venv/.made:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "depute needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@touch $@

# Each extra is installed once, and again when pyproject.toml changes.
.venv/.local .venv/.test .venv/.lint: pyproject.toml .venv/.made
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$(subst .venv/.,,$@)]"
	@touch $@
