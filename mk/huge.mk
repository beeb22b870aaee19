# `make test-huge` runs jobs past the limits of 32 bits. It is too heavy for CI: each part takes
# about a minute of CPU, and up to 10 GB in TMPDIR.

.PHONY: test-huge test-huge-segment test-huge-records
test-huge: test-huge-segment test-huge-records

test-huge-segment test-huge-records: test-huge-%: $(BUILD)/faro
	tests/huge/$*.sh $(abspath $<)
