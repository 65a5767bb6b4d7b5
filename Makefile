PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DATA ?= ../shared/data
OUT ?= build/models
SYSTEMD_CACHE ?= build/systemd
KERNELS := $(shell find fpd -name '*.pyx' -o -name '*.pxi' -o -name '*.h')

.PHONY: demo test stress test-systemd lint bench docs retrain results clean

demo: $(VENV)/.run
	$(BIN)/fpd demo

test: $(VENV)/.test
	.ci/strict-warnings $(BIN)/pytest -n auto --dist loadfile

# The trials of docs/security.md at full size. `make test` runs them small.
stress: $(VENV)/.test
	FPD_STRESS=1 FPD_STRESS_KILLS=500 $(BIN)/pytest tests/stress --capture=no --durations=0
	$(BIN)/python -m tests.benchmarks.replicas --servers 3

# As root, with debootstrap and Python 3.11. Boots the shipped units in namespaces of their own.
test-systemd: $(VENV)/.test
	FPD_TEST_SYSTEMD=$(SYSTEMD_CACHE) $(BIN)/pytest tests/system/test_booted.py

lint: $(VENV)/.test $(VENV)/.lint $(VENV)/.train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the tables of docs/performance.md, so run it on an idle machine.
bench: $(VENV)/.bench
	$(BIN)/python -m tests.benchmarks.performance $(DATA)

docs: $(VENV)/.run
	$(BIN)/python -m tests.cli_reference

# Leaves the shipped models alone. docs/retraining.md says how to put $(OUT) to use.
retrain: $(VENV)/.train $(VENV)/.bench
	$(BIN)/python -m training retrain $(DATA) --out $(OUT) $(OPTIONS)

results: $(VENV)/.train
	$(BIN)/python -m training results $(DATA) --out $(OUT)

clean:
	rm -rf $(VENV) build dist fpd.egg-info
	find fpd -name '*.so' -delete

$(VENV)/.run: pyproject.toml setup.py $(KERNELS)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

# An extra's packages alone, since installing the project again would compile its kernels again.
$(VENV)/.%: $(VENV)/.run
	$(BIN)/python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']['$*'], sep='\n')" > $@.txt
	$(BIN)/pip install --quiet --requirement $@.txt
	mv $@.txt $@
