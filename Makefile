PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test test-vcan lint benchmark

demo: $(READY)
	$(BIN)/hilbench run

# A short run, to compile the loop once before the tests all need it.
COMPILE := $(BIN)/hilbench run --lockstep --json --set bench.duration_s=0.1 \
	--set 'telemetry.endpoint=""' --set "link.channel='make-$$$$'" >/dev/null

test: $(READY)
	$(COMPILE)
	$(BIN)/python -m pytest -n 2

# Compiled for a generic processor, the loop need not be compiled again in the slow guest.
# Pytest's plugins would take minutes to load there.
test-vcan: export NUMBA_CPU_NAME = generic
test-vcan: export PYTEST_DISABLE_PLUGIN_AUTOLOAD = 1
test-vcan: $(READY)
	$(COMPILE)
	$(BIN)/python -m hilbench.vcan $(BIN)/python -m pytest -m vcan tests/links tests/vcan tests/firmware

lint: $(READY)
	$(BIN)/python -m pip install -q -e ".[lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(READY)
	$(BIN)/python -m pip install -q -e ".[benchmarks]"
	$(BIN)/python -m benchmarks

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e ".[test]" --quiet --disable-pip-version-check
	touch $@
