PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint install

demo: $(VENV)/.runtime ## Set up, and run the example
	$(BIN)/cdc-assets demo

test: install ## Set up, and run the quick tests
	$(BIN)/pytest -q -n auto

lint: install ## Style, types and import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.PHONY: test-trino
test-trino: install ## Hist-union on a real Trino, which is installed with micromamba and stopped afterwards
	scripts/with-trino.sh $(BIN)/pytest -q -n 2 -m trino cdc_assets_tests/hist_union

.PHONY: test-dbt
test-dbt: install .tools/dbt/.installed ## Impact on a real dbt project; dbt gets an environment of its own
	DBT=$(CURDIR)/.tools/dbt/bin/dbt $(BIN)/pytest -q -m dbt cdc_assets_tests/impact

# dbt holds some of our libraries back, and from 1.12 its installer fetches a parser from outside the package index.
.tools/dbt/.installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .tools/dbt
	$(BIN)/uv pip install --quiet --python .tools/dbt/bin/python 'dbt-core>=1.11,<1.12' dbt-duckdb 'duckdb>=2.0,<3'
	touch $@

install: $(VENV)/.dev

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.runtime: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@
