# `make run` and `make test` set up .venv themselves. They need Python 3.11 or newer, and no root or compiler.
PYTHON ?= python3
CONFIG ?=
BIN := .venv/bin

# cpu, cuda12 or cuda13: what this machine's driver and cards can run. Override it like `make install FLAVOUR=cuda12`.
FLAVOUR ?= $(shell sh containers/flavour.sh)
LOCKS := requirements/base.txt requirements/dev.txt requirements/$(FLAVOUR:cpu=nvrtc).txt
INSTALLED := .venv/installed-$(FLAVOUR)

.PHONY: install run test test-drills test-services lint lock schema

install: $(INSTALLED)

run: install
	$(BIN)/seatrial run $(CONFIG)

test: install
	$(BIN)/pytest -n 2 -q -m "not alone and not drill"
	$(BIN)/pytest -q -m alone

# The other tests drain nodes and cut links, but the manual's pages can share the services.
test-services: MANUAL := tests/services/test_manual.py
test-drills: install
	$(BIN)/pytest -n 2 -q -m drill

test-services: install
	tests/services/services.sh up
	$(BIN)/pytest -q tests/services --ignore $(MANUAL) && $(BIN)/pytest -q -n 2 $(MANUAL); \
	  code=$$?; tests/services/services.sh down; exit $$code

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow

schema: install
	$(BIN)/python -m seatrial.campaign.schema > workflow/schemas/config.schema.json
	$(BIN)/python -m seatrial.exchange.schemas docs/schemas

$(BIN)/uv: requirements/uv.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Seatrial needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --require-hashes -r $<
	@touch $@

$(INSTALLED): $(BIN)/uv $(LOCKS) pyproject.toml
	@rm -f .venv/installed*
	$(BIN)/uv pip sync --quiet --python $(BIN)/python --compile-bytecode --require-hashes requirements/uv.txt $(LOCKS)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	$(BIN)/python -m compileall -q src
	@touch $@

COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

lock: $(BIN)/uv
	$(COMPILE) pyproject.toml -o requirements/base.txt
	$(COMPILE) --group node -c requirements/base.txt -o requirements/node.txt
	$(COMPILE) --group dev -c requirements/base.txt -o requirements/dev.txt
	$(COMPILE) --group nvrtc -o requirements/nvrtc.txt
	for n in 12 13; do \
	  $(COMPILE) --group cuda$$n -c requirements/base.txt -o requirements/cuda$$n.txt \
	    $$(sed -n 's/^\([a-z0-9-]*\)==.*/--no-emit-package \1/p' requirements/node.txt) || exit; \
	done
