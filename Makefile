PYTHON ?= python3
CONDA ?= micromamba
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c $(CONSTRAINTS)
DJANGO_6 := 6.1.4
FIRST_RELEASE := de7629e
PEERS := benchmarks/peers/.installed
GITHUB_SCHEMAS := .venv/node_modules/@octokit/openapi-webhooks

.PHONY: run test test-slow test-wheel test-django6 lint soak bench

run: $(VENV)/.installed
	@[ -n "$$DATABASE_URL" ] || grep -qs '^ *DATABASE_URL' .env || scripts/ensure-installed postgresql
	@exec $(BIN)/python manage.py up $(if $(PORT),--port $(PORT))

# A test whose program is missing is skipped, or fails under CI=true.
test: $(VENV)/.installed-dev
	@scripts/ensure-installed postgresql
	@scripts/ensure-installed pgbouncer chromium systemd-analyze || true
	@$(MAKE) --no-print-directory --silent $(GITHUB_SCHEMAS) || true
	$(BIN)/python -m pytest -n 3 -m "not slow" $(ARGS)

test-slow: $(VENV)/.installed-dev
	@scripts/ensure-installed postgresql
	@scripts/ensure-installed pgbouncer || true
	$(BIN)/python -m pytest -n 3 -m slow $(ARGS)

test-wheel: $(VENV)/.installed-dev
	@scripts/ensure-installed postgresql
	$(BIN)/python -m pytest tests/adoption $(ARGS)

test-django6: .venv/django6.txt
	python=$$(scripts/newer-python) && $(MAKE) test test-slow VENV=.venv/django6 CONSTRAINTS=$< PYTHON=$$python

.venv/django6.txt: constraints.txt
	@mkdir -p .venv
	sed 's/^Django==.*/Django==$(DJANGO_6)/' $< > $@

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	@scripts/ensure-installed postgresql
	$(BIN)/python manage.py makemigrations --check --dry-run

soak: $(VENV)/.installed-dev
	@scripts/ensure-installed postgresql
	$(BIN)/python -m tests.soak $(ARGS)

bench: $(VENV)/.installed-dev $(PEERS)/python/.installed $(PEERS)/programs/.installed $(PEERS)/0.1.0
	@scripts/ensure-installed postgresql
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Name one with: make PYTHON=python3.12")'
	@PYTHON=$(PYTHON) scripts/ensure-installed venv
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.installed

$(GITHUB_SCHEMAS):
	@scripts/ensure-installed npm
	npm install --silent --no-save --ignore-scripts --prefix .venv @octokit/openapi-webhooks@12.1.0

# The Python peers run on the same interpreter, Django and psycopg as we do.
$(PEERS)/python/.installed: benchmarks/peers/requirements.txt constraints.txt | $(BIN)/python
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -r $<
	@touch $@

$(PEERS)/programs/.installed:
	@command -v $(CONDA) >/dev/null || { echo "Gitea and Node.js come from conda-forge. Install micromamba, or run: make bench CONDA=conda" >&2; exit 1; }
	$(CONDA) create --quiet --yes --prefix $(abspath $(@D)) --override-channels --channel conda-forge gitea=1.25.5 nodejs=22
	PATH=$(abspath $(@D))/bin:$$PATH npm install --silent --no-save --ignore-scripts --prefix $(@D) graphile-worker@0.18.0
	@touch $@

$(PEERS)/0.1.0:
	@mkdir -p $(@D)
	git archive --prefix=$(@F)/ $(FIRST_RELEASE) | tar -xC $(@D)
