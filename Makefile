# `make demo` and `make test` need only Python 3.11 or later. Choose another one with `make PYTHON=python3.12`.

PYTHON ?= python3
VENV := .venv

ifneq ($(shell $(PYTHON) -c 'import sys; print(sys.version_info >= (3, 11))' 2>/dev/null),True)
$(error ringd needs Python 3.11 or later, but `$(PYTHON) --version` says "$(shell $(PYTHON) --version 2>&1)". Name another, as in `make PYTHON=python3.12`)
endif

# `cuda13` or `cuda12` where there is a GPU, by its driver; otherwise nothing.
CUDA := $(shell PYTHONPATH=kernels $(PYTHON) -c 'from ringd_kernels.diagnosis import wanted_extra; print(wanted_extra() or "")')
INSTALLED := $(VENV)/installed$(CUDA:%=-%)

# Without cached bytecode, every daemon that a test or the demo starts would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all clean

demo: $(INSTALLED)
	$(VENV)/bin/python -m ringd demo

test: $(INSTALLED)
	$(VENV)/bin/python -m pytest -n auto -m 'not slow and not nvrtc' $(ARGS)

test-all: $(INSTALLED)
	$(VENV)/bin/python -m pytest -n auto $(ARGS)

clean:
	rm -rf $(VENV) ringd-demo

# An environment with a CUDA extra also serves while the GPU is hidden, hence the second mark.
$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv --clear $(VENV)
	$(VENV)/bin/python -m pip install --no-compile --disable-pip-version-check --editable '.[$(CUDA:%=%,)test]'
	touch $@ $(VENV)/installed
