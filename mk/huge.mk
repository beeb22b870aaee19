# `make test-huge` runs jobs past the limits of 32 bits. It is too heavy for CI: each part takes
# about a minute of CPU, and up to 10 GB in TMPDIR.
#
# `make test-terabyte` sorts TIMES times a budget of MEMORY from pipe to pipe, and checks the result.
# SORT_FLAGS adds options for faro.

.PHONY: test-huge test-huge-segment test-huge-records test-terabyte
test-huge: test-huge-segment test-huge-records

test-huge-segment test-huge-records: test-huge-%: $(BUILD)/faro
	tests/huge/$*.sh $(abspath $<)

test-terabyte: MEMORY ?= 512M
test-terabyte: TIMES ?= 2000
test-terabyte: $(BUILD)/faro $(BUILD)/perf/stream
	python3 perf/terabyte.py --build $(BUILD) --memory $(MEMORY) --times $(TIMES) -- $(SORT_FLAGS)
