PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS ?= labeling gestures sizing interfaces gateway scale video objects memories overload faults soak
READY := .venv/ready .venv/kernels

.PHONY: demo console test pytest compiled lint format schemas bench check-deploy

demo: $(READY)
	$(BIN)/kinestream demo $(if $(BROKER),--broker $(BROKER))

console: $(READY)
	$(BIN)/kinestream up $(if $(BROKER),--broker $(BROKER))

test:
	$(MAKE) --no-print-directory --jobs 2 lint pytest

pytest: compiled .venv/dev-ready
	$(BIN)/pytest --numprocesses 3 --dist loadgroup

# So that the tests' workers do not each compile the kernels. It runs beside pip, so it names its own path.
compiled: $(READY)
	PYTHONPATH=schemas:services $(BIN)/python -c 'from kinestream.registry import SERVICES; [s.stage_type for s in SERVICES.values()]'

lint: .venv/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev-ready
	$(BIN)/ruff check --fix --exit-zero .
	$(BIN)/ruff format .

schemas: .venv/dev-ready
	$(BIN)/python schemas/generate.py

bench: .venv/dev-ready $(READY) .peers/ready
	set -e; for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py; done

.peers/ready: benchmarks/peers/requirements.txt pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear .peers
	.peers/bin/pip install --quiet --editable . --requirement benchmarks/peers/requirements.txt
	touch $@

check-deploy: .venv/dev-ready
	$(BIN)/python -m deploy.check

.venv/ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("Python 3.11 to 3.14 is needed: make PYTHON=python3.12")'
	@$(PYTHON) -c 'import os, sys; u = os.uname(); (u.sysname, u.machine) != ("Darwin", "x86_64") or (sys.version_info < (3, 14) and int(u.release.split(".")[0]) >= 23) or sys.exit("An Intel Mac needs macOS 14 or later, and Python 3.11 to 3.13: make PYTHON=python3.13")'
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/dev-ready: .venv/ready
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

# numba's cache does not notice when a kernel calls a changed kernel in another file.
.venv/kernels: $(wildcard services/kinestream/paths/*.py) .venv/ready
	rm -f services/kinestream/paths/__pycache__/*.nb?
	touch $@
