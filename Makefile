PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
# The key's protocols, its screen, and the checks of the layers and the manual. No real client.
QUICK := $(addprefix tests/,crypto ctap hid key shared smartcard test_layers.py test_manual.py)
QUICK += --ignore=tests/smartcard/clients

.PHONY: demo quick test lint test-usb conformance fuzz bench image test-image bench-boot
.PHONY: release test-windows install uninstall

demo: $(READY)
	$(BIN)/qey demo

quick: lint
	$(BIN)/pytest --numprocesses=auto --dist=loadfile $(QUICK) $(ARGS)

test: lint
	$(BIN)/pytest --numprocesses=auto --dist=loadfile

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/mypy --strict --platform win32

test-usb: $(READY)
	$(BIN)/python -m tests.usb $(ARGS)

conformance: $(READY)
	$(BIN)/python -m tools.conformance $(ARGS)

fuzz: $(READY)
	$(BIN)/pip install --quiet --editable ".[fuzz]"
	$(BIN)/python -m tests.fuzz $(ARGS)

bench: $(READY)
	$(BIN)/python -m tools.targets $(ARGS)

image: $(READY)
	$(BIN)/python -m image $(ARGS)

test-image: $(READY)
	$(BIN)/python -m image
	$(BIN)/python -m tests.image $(ARGS)

bench-boot: $(READY)
	$(BIN)/python -m image
	$(BIN)/python -m tests.image.bench $(ARGS)

release: $(READY)
	$(BIN)/python -m image
	$(BIN)/python -m tools.release $(ARGS)

test-windows: $(READY)
	$(BIN)/python -m tools.release --no-image
	$(BIN)/python -m tests.windows $(ARGS)

install:
	install/install $(ARGS)

uninstall:
	install/uninstall

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@
