# `make -j4 test-gnu-sort` compares faro sort with GNU sort on SORT_CASES random cases, with the
# seeds from SORT_SEED on. They run as SORT_SHARDS shards; `make test-gnu-sort/3` runs one, from 0.

SORT_CASES  ?= 100000
SORT_SEED   ?= 0
SORT_SHARDS ?= 10
SORT_SHARD_TARGETS := $(addprefix test-gnu-sort/,$(shell seq 0 $$(($(SORT_SHARDS) - 1))))

.PHONY: test-gnu-sort $(SORT_SHARD_TARGETS)
test-gnu-sort: $(SORT_SHARD_TARGETS)

$(SORT_SHARD_TARGETS): test-gnu-sort/%: $(BUILD)/faro $(BUILD)/faro-tests test-locales
	each=$$((($(SORT_CASES) + $(SORT_SHARDS) - 1) / $(SORT_SHARDS))); \
	SORT_CASES=$$each SORT_SEED=$$(($(SORT_SEED) + $* * each)) FARO_BUILD=$(abspath $(BUILD)) \
	    $(BUILD)/faro-tests -j1 --filter 'sort_gnu/*'
