PYTHON ?= python3
BIN := .venv/bin
PUBLISH := $(BIN)/hsb sweep --profile paper --store hsb_core/experiments/published

.PHONY: book test install publish

book: install
	$(BIN)/hsb book

test: install
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadgroup

install: .venv/installed

# The papers' full protocols, then the further chapters. Finished runs are skipped, so this can be stopped and started again.
publish: install
	$(PUBLISH) all
	$(PUBLISH) mnist-cifar cifar-baseline --model resnet18-imagenet-stem
	$(PUBLISH) slabs
	$(PUBLISH) leak cues cifar-baseline patch-mnist-cifar --seeds 0-2
	$(PUBLISH) pairings --profile quick
	$(PUBLISH) pairings-picks methods-tuning --profile standard
	$(PUBLISH) methods --profile standard

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
