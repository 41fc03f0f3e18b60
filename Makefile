PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench figures

run: .venv/with-strategies .venv/compiled
	$(BIN)/truthgap verify

test: .venv/with-test .venv/compiled
	$(BIN)/pytest -n auto $(ARGS)

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict truthgap
	$(BIN)/lint-imports

bench: .venv/with-bench .venv/compiled
	$(BIN)/python -m benchmarks $(ARGS)

figures: .venv/with-strategies .venv/compiled
	$(BIN)/truthgap paper --out figures/paper
	$(BIN)/truthgap compare examples/reference.csv examples/wifi.csv examples/ble.csv \
		--marking sigma=0.5 --shift 0.4,-0.3 --plot figures/compare.png
	for study in experiments/studies/*.toml; do $(BIN)/truthgap stress $$study --out figures/studies || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@

# Numba's cache does not notice an edit to a function that a kernel calls in another file.
.venv/compiled: $(shell grep -rlE --include='*.py' 'truthgap\._jit|^import numba' truthgap) | $(BIN)/python
	@find truthgap -name '*.nb[ic]' -delete
	@touch $@
