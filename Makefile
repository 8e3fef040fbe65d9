PYTHON ?= python3
BIN := .venv/bin
# Two for each core, since many tests wait for servers and timeouts.
TEST_PROCESSES ?= $(shell echo $$((2 * $$(getconf _NPROCESSORS_ONLN))))

# Without cached bytecode, each test process would spend seconds on compiling the tests.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint bench realizations

run: .venv/installed
	@echo "The console is at http://127.0.0.1:5988/"
	@echo "To see jobs and commands too, sign in with the token in conf/demo/state/server.json"
	@echo "In another terminal, after '. $(BIN)/activate':"
	@echo "  glueman check -c conf/demo/glueman.toml"
	@echo "  glueman render -c conf/demo/glueman.toml -f ldif"
	@echo "  glueman match -c conf/demo/glueman.toml conf/demo/job.xrsl"
	@echo "  glueman explain ComputingShare"
	$(BIN)/glueman serve -c conf/demo/glueman.toml $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses $(TEST_PROCESSES) --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

realizations: .venv/installed-dev
	GLUEMAN_REGENERATE=1 $(BIN)/pytest -q tests/test_realizations.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/installed
