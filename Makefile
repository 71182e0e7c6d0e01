# Short cuts around CMake. Pass options as `make CMAKE_FLAGS=-DCHAINLAT_CUDA=OFF`.
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
VENV ?= .venv
MAKEFLAGS += --no-print-directory

.PHONY: all demo test clean

all:
	@cmake -S . -B $(BUILD) --log-level=NOTICE $(CMAKE_FLAGS)
	@cmake --build $(BUILD) --parallel $(JOBS)

demo: all
	$(BUILD)/chainlat chain-objective --leaky-hmm-coefficient=0.1 \
	  data/sample/den.fst ark:data/sample/egs.ark ark:data/sample/output.ark

test:
	scripts/install-test-tools $(VENV)
	$(MAKE) all CMAKE_FLAGS="-DCHAINLAT_TESTS=ON $(CMAKE_FLAGS)"
	cd $(BUILD) && ctest --output-on-failure --parallel $(JOBS)
	CHAINLAT_BUILD=$(BUILD) $(VENV)/bin/python -m pytest -ra tests

clean:
	rm -rf $(BUILD)
