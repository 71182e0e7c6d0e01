# Short cuts around CMake. Pass options as `make CMAKE_FLAGS=-DCHAINLAT_CUDA=OFF`.
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
VENV ?= .venv
BENCHES ?= utterances utterances_cpu ctc transcripts decode decode_cuda align
MAKEFLAGS += --no-print-directory

.PHONY: all demo quick test bench reference clean

all:
	@cmake -S . -B $(BUILD) --log-level=NOTICE $(CMAKE_FLAGS)
	@cmake --build $(BUILD) --parallel $(JOBS)

demo:
	@scripts/install-tools build
	@$(MAKE) all
	$(BUILD)/chainlat chain-objective --print-args=false --leaky-hmm-coefficient=0.1 \
	  data/sample/den.fst ark:data/sample/egs.ark ark:data/sample/output.ark
	$(BUILD)/chainlat decode --print-args=false --units=data/digits/units --lm=data/digits/lm.arpa \
	  ark:data/digits/test/outputs.ark >$(BUILD)/words.txt
	@cat $(BUILD)/words.txt
	$(BUILD)/chainlat compute-wer --print-args=false ark:data/digits/test/text ark:$(BUILD)/words.txt

quick: CTEST_FLAGS = --exclude-regex emulated
quick: PYTEST_FLAGS = -m "not slow"
quick test:
	scripts/install-tools test $(VENV)
	$(MAKE) all CMAKE_FLAGS="-DCHAINLAT_TESTS=ON $(CMAKE_FLAGS)"
	cd $(BUILD) && ctest --output-on-failure --parallel $(JOBS) $(CTEST_FLAGS)
	CHAINLAT_BUILD=$(BUILD) $(VENV)/bin/python -m pytest -ra -n $(JOBS) --maxprocesses 4 \
	  --dist loadgroup $(PYTEST_FLAGS) tests

# Needs KALDI_BIN and the workloads: see docs/performance.md.
bench: all
	CHAINLAT_BUILD=$(BUILD) PYTHONPATH=python python3 bench/loss.py $(BENCH_FLAGS)
	for name in $(BENCHES); do CHAINLAT_BUILD=$(BUILD) PYTHONPATH=python python3 bench/$$name.py || exit; done

reference: all
	$(BUILD)/chainlat reference --print-args=false >docs/commands.md

clean:
	rm -rf $(BUILD)
