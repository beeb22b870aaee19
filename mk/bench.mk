# `make bench` runs every case at full size, which takes hours, most of them the peers'.
# DISKS=/a,/b,/c names a directory on each disk, and SIZE=20G scales the workloads.
# BENCH_FLAGS=--headline or BENCH_FLAGS='--rounds 1 sort-*' narrows it; BENCH_FLAGS=--help tells the rest.

# Programs that Debian lacks, or has too old, come from conda-forge unless they are on PATH.
# $(call conda_program,NAME) is the path of one, and also the target that installs it.
conda_program = $(or $(shell command -v $(1)),build/conda/$(1)/bin/$(1))

build/conda/duckdb/bin/duckdb: CONDA_PACKAGE := duckdb-cli
build/conda/python/bin/python: CONDA_PACKAGE := pyarrow python-duckdb polars pandas
build/conda/ruff/bin/ruff: CONDA_PACKAGE := ruff
build/conda/mypy/bin/mypy: CONDA_PACKAGE := mypy
build/conda/%:
	@command -v micromamba >/dev/null || \
	    { echo "$(@F) is missing: put it on PATH, or micromamba to install it" >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(abspath $(@D)/..) --override-channels \
	    --channel conda-forge $(CONDA_PACKAGE)

DUCKDB ?= $(call conda_program,duckdb)
# A Python that has Polars and pyarrow.
POLARS ?= $(TEST_PYTHON)
RUFF   ?= $(call conda_program,ruff)
MYPY   ?= $(call conda_program,mypy)

BENCH_TOOLS := $(patsubst perf/%.c,$(BUILD)/perf/%,$(wildcard perf/*.c))
BENCH_PEERS  = $(if $(filter --faro-only --baseline% --list --help,$(BENCH_FLAGS)),, \
                   $(DUCKDB) $(POLARS))

$(BUILD)/perf/%: perf/%.c perf/tool.h src/base/bytes.h
	@mkdir -p $(@D)
	$(BRIEFLY) $(COMPILE) $(LDFLAGS) $< -lm -o $@

.PHONY: bench
bench: $(BUILD)/faro $(BENCH_TOOLS) test-locales $(filter build/conda/%,$(BENCH_PEERS))
	set -f; LOCPATH=$(abspath $(BUILD))/locales \
	    python3 perf/bench.py --build $(BUILD) --duckdb $(DUCKDB) --polars $(POLARS) \
	    $(if $(DISKS),--disks '$(DISKS)') $(if $(SIZE),--size '$(SIZE)') $(BENCH_FLAGS)

test: $(BENCH_TOOLS)

# `make bench-arrow` times Arrow in and out, through the Python package. BENCH_FLAGS='ROWS ROUNDS'.
.PHONY: bench-arrow
bench-arrow: python $(filter build/conda/%,$(POLARS))
	PYTHONPATH=$(BUILD)/python $(POLARS) -B perf/frames.py $(BUILD)/bench-arrow $(BENCH_FLAGS)
