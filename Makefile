PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
WINE_HOME ?= .venv-wine
SOURCE := controller sim hil firmware_export cli

.PHONY: demo test pyright pytest windows mutants bench results

demo: .venv/.installed
	$(BIN)/rigloop demo

test:
	$(MAKE) --no-print-directory --jobs 2 .venv/.installed-dev toolchains
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MAKE) --no-print-directory --jobs 2 pyright pytest

pyright: .venv/.installed-dev
	nice $(BIN)/pyright

# The tests start hundreds of processes. Under PYTHONDONTWRITEBYTECODE each would compile the source.
# Some run make, which must not look for this one's job server. Idle BLAS threads would spin.
# Many wait for a wire or a clock, so it takes three workers to fill two cores.
pytest: .venv/.installed-dev
	$(BIN)/python -m compileall -q $(SOURCE)
	MAKEFLAGS= OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist worksteal

# The Windows build of Python, under Wine, with rigloop installed from a wheel.
windows: $(WINE_HOME)/.installed
	rm -rf build $(WINE_HOME)/*.whl
	$(BIN)/python -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir $(WINE_HOME) .
	$(WINE_HOME)/run python -m pip install --quiet --no-index --no-deps --force-reinstall \
		--find-links $(WINE_HOME) rigloop
	$(WINE_HOME)/run python -m pytest --confcutdir tests/windows tests/windows $(PYTEST_FLAGS)

$(WINE_HOME)/.installed: pyproject.toml constraints.txt $(wildcard tests/windows/wine/*) | .venv/.installed-dev
	tests/windows/wine/setup $(WINE_HOME) $(BIN)/python
	@touch $@

mutants: .venv/.installed-dev
	nice $(BIN)/python tests/hil/safety/mutants.py

bench: .venv/.installed-dev .venv-peers/.installed .venv-peers/pufferlib toolchains
	RIGLOOP_PEERS_PYTHON=$(CURDIR)/.venv-peers/bin/python $(BIN)/python -m benchmarks.side_by_side \
		$(if $(MACHINES),--machines "$(MACHINES)")

results: .venv/.installed-dev toolchains
	$(BIN)/pytest benchmarks -s

.venv-peers/.installed: benchmarks/side_by_side/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

# Only its source is wanted. Its setup.py downloads graphics libraries unless NO_OCEAN is set, and
# then stops with a NameError; so pip fails, but has unpacked the source by then.
.venv-peers/pufferlib: benchmarks/side_by_side/peers/sources.txt | .venv-peers/.installed
	rm -rf $@ $@.tmp && mkdir $@.tmp
	NO_OCEAN=1 NO_TRAIN=1 TMPDIR=$(CURDIR)/$@.tmp .venv-peers/bin/python -m pip download \
		--no-deps --no-build-isolation --no-clean --dest $@.tmp --requirement $< >$@.log 2>&1 || true
	mv $@.tmp/pip-download-*/pufferlib* $@ || { cat $@.log; exit 1; }
	@rm -rf $@.tmp && touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rigloop needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[report]'
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/.installed

.PHONY: toolchains
toolchains:
	@sh .ci/toolchains
