PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

JOBS ?= auto
PYTEST := $(BIN)/pytest --numprocesses $(JOBS) --maxprocesses 8 --dist worksteal

EXAMPLE_PAGE := examples/front_end/page

SEED ?= 1
SOAK ?= --operations 1000000 --faults 200

.PHONY: install demo example example-packages test check quick-tests lint bench soak installs generate pins

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/takeback demo

example: .venv/.installed-api example-packages
	$(BIN)/python examples/front_end/main.py

example-packages: $(EXAMPLE_PAGE)/node_modules/.package-lock.json

test: .venv/.installed-dev
	$(PYTEST)

check: .venv/.installed-dev
	$(MAKE) --jobs 2 --output-sync lint quick-tests

# The library alone, on one real Redis, with fewer cases for the property tests.
quick-tests: .venv/.installed-dev
	$(BIN)/python -m generate --check
	$(PYTEST) --quiet --examples 10 -k "not fakeredis and not cluster" \
		--ignore tests/shapes/test_model.py --ignore tests/rules/test_interfaces.py \
		$(addprefix tests/,model shapes store stored rules hosting client)

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy
	$(BIN)/python -m tests.support.page_lint

bench: .venv/.installed-dev
	$(BIN)/python -m benchmarks $(PARTS)

soak: .venv/.installed-dev
	$(BIN)/python -m tests.soak --seed $(SEED) $(if $(SECONDS),--seconds $(SECONDS),$(SOAK))

# From a wheel, from a git URL, and with the lowest versions that pyproject.toml allows.
installs: .venv/.installed-dev
	$(PIP) uv
	$(BIN)/python -m tests.installs

# Python's typed methods, takeback.results, and the reference pages of tools and settings.
generate: .venv/.installed-dev
	$(BIN)/python -m generate

# Pin what is installed, after upgrading it on purpose.
pins:
	$(BIN)/pip freeze --exclude-editable > constraints.txt

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

$(EXAMPLE_PAGE)/node_modules/.package-lock.json: $(EXAMPLE_PAGE)/package-lock.json
	cd $(EXAMPLE_PAGE) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error

.venv/.installed-api: .venv/.installed
	$(PIP) --editable '.[api]'
	touch $@

.venv/.installed-dev: .venv/.installed
	$(PIP) --editable '.[dev]'
	touch $@
