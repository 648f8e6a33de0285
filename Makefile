PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
READY = $(VENV)/.ready
CONFIG ?= boards/examples/pico_adc.toml

.PHONY: demo test lint soak bench emulators emulator flash reference clean

demo: $(READY)  ## Simulate a pump, and write build/demo.html
	@mkdir -p build
	$(BIN)/swinggate demo --report build/demo.html -o build/demo.csv

test: $(READY)  ## Run the tests. Those that need a missing runtime, server or recording are skipped, with the reason
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(PYTEST_FLAGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

soak: $(READY) emulators  ## 2,000 generated gateways and 500 tanks under faults, 100 simulated days on 32-bit MicroPython, 20 gateways that fill a Pico, and 100 linked releases
	$(BIN)/python -m tests.faults.soak
	$(BIN)/python -m tests.generated.limits
	$(BIN)/python -m tests.generated.parity

bench: $(READY) emulators  ## Measure beside the peers, and write build/bench.json. ONLY="points bytes" picks rows
	$(BIN)/pip install --quiet --disable-pip-version-check -e ".[bench]"
	$(BIN)/python -m bench $(ONLY)

emulators:  ## Build MicroPython for each architecture, and the emulated Pico, outside the checkout
	emulators/build.sh $(EMULATOR_FLAGS)

emulator: $(READY) emulators  ## Serve the emulated Pico: PORT=path [ADC=file] [UART=file]
	$(if $(PORT),,$(error Give PORT=path, where its serial port will appear))
	$(BIN)/python -m emulators.serve --port "$(PORT)" $(if $(ADC),--adc "$(ADC)") $(if $(UART),--uart "$(UART)")

flash: $(READY)  ## Deploy to a board: [CONFIG=gateway.toml] [PORT=port]
	$(BIN)/swinggate deploy "$(CONFIG)" $(if $(PORT),--port "$(PORT)")

reference: $(READY)  ## Regenerate docs/reference.md and the JSON Schema
	$(BIN)/python -m tests.support.reference

clean:
	rm -rf build dist $(VENV)

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check -e ".[dev]"
	@touch $@
