# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint wheel-check conformance bench gpu

demo: .venv/.base
	$(BIN)/python examples/demo.py
	$(BIN)/anymetal run examples/saxpy.json

test: .venv/.test
	$(BIN)/python -m pytest -n auto --maxprocesses 8

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Installs a built wheel into a clean environment, and runs it outside the checkout.
wheel-check: .venv/.base
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; \
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir "$$folder" .; \
	cp -r examples "$$folder"; $(BIN)/python -m venv "$$folder/venv"; cd "$$folder"; \
	venv/bin/python -m pip install --quiet anymetal-*.whl; export ANYMETAL_CACHE_DIR="$$folder/cache"; \
	venv/bin/python examples/demo.py; venv/bin/anymetal compile examples --emit ptx -o all.ptx

# ptxas comes from PyPI, so this needs no CUDA toolkit.
conformance: .venv/.test
	$(PIP) nvidia-cuda-nvcc
	PATH="$$PATH:$$(dirname "$$(find "$(CURDIR)/.venv" -name ptxas -type f | head -n 1)")" \
		$(BIN)/python -m conformance --table docs/conformance.md

# Needs PoCL: on Debian, `apt install pocl-opencl-icd`.
bench: .venv/.base
	$(PIP) pyopencl
	$(BIN)/python -m benchmarks.versus_pocl
	$(BIN)/python -m benchmarks.first_result

# All that needs an NVIDIA GPU. It uses $(PYTHON) as it is, which must have torch, CuPy, nvcc and the `test` extra.
gpu:
	PYTHONPATH="src:$$PYTHONPATH" $(PYTHON) -m pytest -n 8 -k cuda --require-cuda
	for script in versus_nvcc real_kernels first_result; do \
		PYTHONPATH="src:$$PYTHONPATH" $(PYTHON) -m benchmarks.$$script || exit; done

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[cuda]'
	touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.base
	$(PIP) --editable '.[cuda,$*]'
	touch $@
