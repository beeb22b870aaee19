# `make -j2 fuzz` gives each parser FUZZ_SECONDS of CPU time under libFuzzer, ASan and UBSan;
# `make fuzz/csv` takes one. `make deps-fuzz` installs clang. `make test` replays the seeds.

FUZZ_SECONDS ?= 300
FUZZ_TARGETS := $(addprefix fuzz/,$(notdir $(wildcard tests/fuzz/seeds/*)))
FUZZER       := build/fuzz/faro-fuzz

.PHONY: deps-fuzz fuzz fuzzer $(FUZZ_TARGETS)
deps-fuzz: deps
	@tools/install-packages.sh clang libclang-rt-dev

fuzz: $(FUZZ_TARGETS)

$(FUZZ_TARGETS): fuzz/%: fuzzer
	@tests/fuzz/run.sh $(FUZZER) $* $(FUZZ_SECONDS)

fuzzer:
	$(MAKE) CC=clang BUILD=build/fuzz SANITIZE=address,undefined,fuzzer-no-link \
	    CFLAGS='-O1 -gline-tables-only' $(FUZZER)

FUZZER_OBJECTS := $(filter-out %/replay.o,$(call objects,tests/fuzz tests/fuzz/main))
$(BUILD)/faro-fuzz: $(FUZZER_OBJECTS) $(BUILD)/internal.a
	$(LINK) -fsanitize=fuzzer $(WRAPS) $^ $(LIBS) -o $@
-include $(FUZZER_OBJECTS:.o=.d)
