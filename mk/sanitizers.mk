# make test-sanitizers    the tests under AddressSanitizer with UBSan, then under ThreadSanitizer
# make check-sanitizers   for CI: the same with fewer suites, in half the time

# These repeat jobs that other suites run once, or have a single thread.
REPETITIVE := kills|hard_hosts|disks|misreads_in_random_tables
ONE_THREAD := format_*|key_*|plain_keys|codecs|kernels|table|block_list|fuzz|manual|install|layers
# A suite or two for each part in which threads share state.
CONCURRENT := api_engine|api_job|api_sorter|api_writer|arrow_stream|batch_reader|compressed_files
CONCURRENT := $(CONCURRENT)|dataset_builder|file_sink|files_sink|io_queue|join|many_workers
CONCURRENT := $(CONCURRENT)|mapreduce_process|merge|merge_passes|parquet_text|reduce_statistics
CONCURRENT := $(CONCURRENT)|scratch|serve_*|shuf_command|sort_limit|uniq_command

ifeq ($(SANITIZE),thread)
TEST_FLAGS ?= --filter '!($(ONE_THREAD)|$(REPETITIVE)|misreads)/*'
# It does not see liburing map a ring, so whoever used those addresses before would seem to race
# with these two files. It still watches each queue from src/io/queue.c.
$(BUILD)/obj/src/io/uring.o $(BUILD)/obj/src/serve/transport/poller.o: SANITIZER :=
endif

# Instrumented code takes twice as long to compile at -O2.
TEST_UNDER = $(MAKE) test CFLAGS='-O1 -g1' SANITIZE

.PHONY: test-sanitizers check-sanitizers
test-sanitizers:
	+$(TEST_UNDER)=address,undefined
	+$(TEST_UNDER)=thread

check-sanitizers:
	+$(TEST_UNDER)=address,undefined \
	    TEST_FLAGS="--filter '!($(REPETITIVE)|resume_kills|shared_streams|join_property)/*'"
	+$(TEST_UNDER)=thread TEST_FLAGS="--filter '@($(CONCURRENT))/*'"
