# `make test-parquet-huge` sorts a file with one row group of 3 GB, and one with 2,000 columns,
# within 256 MiB. Making them takes 5 GB of memory, and sorting them 3 GB in $TMPDIR.

.PHONY: test-parquet-huge
test-parquet-huge: $(BUILD)/faro
	$(TEST_PYTHON) -B tests/parquet/read_huge.py $(abspath $(BUILD)/faro)
