# Needs Python 3.11 or later and a Rust toolchain. Everything else goes into .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
CORE := pyproject.toml Cargo.toml $(shell find rust -name '*.rs' -o -name Cargo.toml)

# Every job is a new process, and without bytecode each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: example install test lint docs

example: install
	"$(BIN)/quadrat" run config/config.yaml

install: .venv/installed

test: .venv/installed .venv/tools
	cargo test --quiet --release --workspace --exclude quadrat-bindings
	"$(BIN)/pytest" $(PYTEST)

lint: .venv/installed .venv/tools
	"$(BIN)/ruff" format --check
	"$(BIN)/ruff" check
	"$(BIN)/mypy"
	"$(BIN)/lint-imports" --no-cache
	PATH="$(BIN):$$PATH" snakefmt --check Snakefile rules
	cargo fmt --all --check
	PYO3_PYTHON="$(BIN)/python" cargo clippy --quiet --workspace --all-targets -- -D warnings

docs: install
	"$(BIN)/python" -m quadrat.config.reference docs/configuration.md

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Quadrat needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: .venv/pyvenv.cfg $(CORE)
	@echo "Building Quadrat, which takes a few minutes the first time."
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/tools: .venv/pyvenv.cfg pyproject.toml | .venv/installed
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable '.[dev,slurm]'
	touch $@
