PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test lint benchmark

demo: $(READY)
	$(BIN)/hilbench run

# The short run compiles the loop once, before the test workers all need it.
test: $(READY)
	$(BIN)/hilbench run --lockstep --json --set bench.duration_s=0.1 \
		--set 'telemetry.endpoint=""' --set "link.channel='make-$$$$'" >/dev/null
	$(BIN)/python -m pytest -n 2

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
