PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
BUNDLE := platform/coverslip_site/static/app/viewer.js
NODE_MODULES := frontend/node_modules/.package-lock.json
API_GENERATOR := frontend/openapi/node_modules/.package-lock.json
TEST_PROVIDER := tests/coverslip_site/sign_in/real_provider
DJANGO := DJANGO_SETTINGS_MODULE=tests.settings $(BIN)/python -m django
# Three on two cores, as many tests wait for a server. In their own order, the long browser tests start early.
PARALLEL ?= --numprocesses 3 --dist loadgroup --no-loadscope-reorder

# The tests start hundreds of processes, each of which would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo check test test-postgres lint api-types format setup requirements

demo: setup
	@exec $(BIN)/coverslip demo $(if $(PORT),--port $(PORT))

check: lint
	npm --prefix frontend test
	$(BIN)/pytest $(PARALLEL) -m "not slow and not long and not browser" $(ARGS)

test: setup $(API_GENERATOR) $(TEST_PROVIDER)/node_modules/.package-lock.json
	npm --prefix frontend test
	$(BIN)/pytest $(PARALLEL) $(ARGS)

test-postgres: setup
	$(BIN)/python -m tests.on_postgres $(PARALLEL) -m "database and not slow" $(ARGS)

lint: setup api-types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm --prefix frontend run lint
	npm --prefix frontend run typecheck
	$(DJANGO) makemigrations --check --dry-run

# Only the type check needs these. The bundle builds without them, and so without Python.
api-types: $(INSTALLED) $(API_GENERATOR)
	$(DJANGO) spectacular --format openapi-json --file frontend/openapi/schema.json
	npm --prefix frontend/openapi run generate

format: setup
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	npm --prefix frontend run lint -- --write

setup: $(INSTALLED) $(BUNDLE)

# Needs uv. Pins that still fit are kept.
requirements:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate -q -o requirements.txt

$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Coverslip needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -r requirements.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

%/node_modules/.package-lock.json: %/package-lock.json
	npm --prefix $* ci

$(BUNDLE): $(NODE_MODULES) frontend/vite.config.ts $(shell find frontend/src frontend/public -type f)
	npm --prefix frontend run build
