PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test slow-test lint accelerator

demo: .venv/installed
	$(BIN)/digits-jax demo

test: .venv/installed
	$(BIN)/python -m pytest

# Without the data folder, the tests that need SVHN are skipped.
slow-test: .venv/installed
	DIGITS_JAX_DATA= $(BIN)/python -m pytest -m "slow and not peers"

lint: .venv/installed
	$(BIN)/python -m pip install --quiet -c requirements.txt -e ".[lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# On a machine with a GPU or TPU: EXTRA=cuda, or EXTRA=tpu.
EXTRA ?= cuda
accelerator: export XLA_PYTHON_CLIENT_PREALLOCATE = false
accelerator: .venv/installed
	$(BIN)/python -m pip install --quiet -e ".[$(EXTRA),peers]"
	$(BIN)/python -c "import jax; assert jax.default_backend() != 'cpu', 'JAX finds no accelerator.'"
	$(BIN)/python -m pytest -n0 -m "not peers" tests/equivalence tests/ops tests/models
	for suite in writeups peers records; do $(BIN)/python -m benchmarks.run --suite=$$suite || exit; done

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt -e .
	touch $@
