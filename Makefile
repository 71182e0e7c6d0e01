# Short cuts around CMake. Pass options as `make CMAKE_FLAGS=-DCHAINLAT_CUDA=OFF`.
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
VENV ?= .venv
MAKEFLAGS += --no-print-directory

.PHONY: all demo test bench reference clean

all:
	@cmake -S . -B $(BUILD) --log-level=NOTICE $(CMAKE_FLAGS)
	@cmake --build $(BUILD) --parallel $(JOBS)

demo:
	@scripts/install-tools build
	@$(MAKE) all
	$(BUILD)/chainlat chain-objective --leaky-hmm-coefficient=0.1 \
	  data/sample/den.fst ark:data/sample/egs.ark ark:data/sample/output.ark

test:
	scripts/install-tools test $(VENV)
	$(MAKE) all CMAKE_FLAGS="-DCHAINLAT_TESTS=ON $(CMAKE_FLAGS)"
	cd $(BUILD) && ctest --output-on-failure --parallel $(JOBS)
	CHAINLAT_BUILD=$(BUILD) $(VENV)/bin/python -m pytest -ra -n $(JOBS) --maxprocesses 4 tests

# Needs KALDI_BIN and the workloads: see docs/performance.md.
bench: all
	CHAINLAT_BUILD=$(BUILD) python3 bench/loss.py $(BENCH_FLAGS)

reference: all
	$(BUILD)/chainlat reference --print-args=false >docs/commands.md

clean:
	rm -rf $(BUILD)
