PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench figures

run: .venv/with-strategies
	$(BIN)/truthgap verify

test: .venv/with-test
	$(BIN)/pytest -n auto $(ARGS)

lint: .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict truthgap
	$(BIN)/lint-imports

bench: .venv/with-bench
	$(BIN)/python -m benchmarks $(ARGS)

figures: .venv/with-strategies
	$(BIN)/truthgap paper --out figures/paper
	$(BIN)/truthgap compare examples/reference.csv examples/wifi.csv examples/ble.csv \
		--marking sigma=0.5 --shift 0.4,-0.3 --plot figures/compare.png
	for study in experiments/studies/*.toml; do $(BIN)/truthgap stress $$study --out figures/studies || exit; done
	$(BIN)/truthgap stress experiments/studies/ranges/algorithm-2.toml --sensitivity --out figures/studies
	$(BIN)/truthgap stress experiments/studies/ranges/algorithm-2.toml --worst-case --out figures/studies

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
