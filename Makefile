PYTHON ?= python3
BIN := .venv/bin

.PHONY: test test-slow demo tour lint test-browser test-hosts test-postgres test-windows test-soak soak test-packaging reference constraints

test: .venv/ready
	$(BIN)/pytest -n auto --dist worksteal -m "not slow"

test-slow: .venv/ready
	$(BIN)/pytest -n auto --dist worksteal -m slow

demo: .venv/ready
	$(BIN)/python examples/demo.py

tour: .venv/ready
	$(BIN)/python examples/tour.py

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports

test-browser: .venv/ready
	$(BIN)/pytest tests/browser

test-hosts: .venv/ready
	tests/real_hosts/run

test-postgres: .venv/ready
	$(BIN)/pytest -n auto --postgres

# Python counts one processor under Wine, where a test mostly waits.
test-windows: .venv/ready
	tests/windows/run
	tests/windows/run -n 3 --dist worksteal -rs -m "not slow"

test-soak: .venv/ready
	$(BIN)/pytest tests/soak

soak: .venv/ready
	SOAK_KILLS=1000 $(BIN)/pytest -s tests/soak
	SOAK_CASES=2000 $(BIN)/pytest -n auto tests/replication/test_three_homes.py

test-packaging: .venv/ready
	$(BIN)/pytest tests/packaging

reference: .venv/ready
	PYTHONPATH=tests $(BIN)/python -m support.surface
	PYTHONPATH=tests $(BIN)/python -m support.manual.examples

constraints:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-annotate --no-header -q -o constraints.txt

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
