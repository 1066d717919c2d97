PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?=
# Tests mostly wait for the processes that they start, so four workers suit even two cores.
WORKERS ?= 4
KEEPER = $(VENV)/bin/python -m tests.support.keeper
SIDE_BY_SIDE = $(MAKE) --no-print-directory --jobs 2

# Compile only the modules that are used, and each of them once: the tests start hundreds of Pythons.
unexport PYTHONDONTWRITEBYTECODE
export PIP_COMPILE = false
export PYTHON VENV
export PATH := $(abspath $(VENV))/bin:$(CURDIR)/.tools/node/bin:$(PATH):$(CURDIR)/.tools/compose/bin

.PHONY: run test lint bench bench-slurm soak schema setup-server setup-dev-server setup-console setup-test-tools

run:
	@$(SIDE_BY_SIDE) setup-server setup-console
	$(VENV)/bin/allot demo

test:
	@$(SIDE_BY_SIDE) setup-dev-server setup-test-tools
	$(KEEPER) $(VENV)/bin/python -m pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder $(PYTEST_ARGS)

lint:
	@scripts/setup python-dev web
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports
	cd web && npm run check

bench: setup-dev-server
	$(VENV)/bin/python -m benchmarks $(if $(SLURM),--slurm $(SLURM))

bench-slurm: setup-dev-server
	$(VENV)/bin/python -m benchmarks --beside-slurm start long_queue array reclaim trivial_jobs durability

soak: setup-dev-server
	ALLOT_TEST_SEEDS=3000 $(VENV)/bin/python -m pytest --timeout 0 tests/policy/scheduling/test_properties.py
	$(KEEPER) $(VENV)/bin/python -m tests.soak --long

schema:
	@scripts/setup python
	$(VENV)/bin/python -m resolvers > schema/schema.graphql.new
	mv schema/schema.graphql.new schema/schema.graphql

setup-server:
	@scripts/setup python postgres

setup-dev-server:
	@scripts/setup python-dev postgres

setup-console:
	@scripts/setup console

setup-test-tools:
	@scripts/setup console test-tools
