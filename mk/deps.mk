# `make deps` installs what building and testing need, on Debian or Ubuntu; `make deps-lint` adds
# the linters. Nothing is done, and no password is asked for, when all is there.

PACKAGES := build-essential liburing-dev libjemalloc-dev libzstd-dev libxxhash-dev liblz4-dev \
            zlib1g-dev libisal-dev libdeflate-dev liblzma-dev libbz2-dev libbrotli-dev \
            libjansson-dev libcriterion-dev libsqlite3-dev sqlite3 ieee-data unicode-data zstd \
            tabix strace time python3 xz-utils bzip2 lz4 acl locales libssl-dev openssl
LINT_PACKAGES := clang-format clang-tidy shellcheck

# The tests of Parquet need a Python with pyarrow, DuckDB, Polars and pandas, or are skipped.
# `make deps` gets one from conda-forge if it finds micromamba; TEST_PYTHON= names another.
CONDA_PYTHON := build/conda/python/bin/python
TEST_PYTHON  ?= $(CONDA_PYTHON)

.PHONY: deps deps-lint
deps: $(if $(shell command -v micromamba),$(filter $(CONDA_PYTHON),$(TEST_PYTHON)))
	@tools/install-packages.sh $(PACKAGES)

deps-lint: deps
	@tools/install-packages.sh $(LINT_PACKAGES)

# In `make -j deps test` nothing may start before the packages are in, and the Makefile has already
# questioned a compiler that may not exist. Make brings included files up to date before all else
# and then starts over, which settles both. It would do so even under -n.
DEPS_GOALS := $(filter deps deps-lint,$(MAKECMDGOALS))
DRY_RUN    := $(findstring n,$(firstword -$(MAKEFLAGS)))
ifneq ($(and $(DEPS_GOALS),$(filter-out $(DEPS_GOALS),$(MAKECMDGOALS))),)
ifeq ($(MAKE_RESTARTS)$(DRY_RUN),)
include build/deps-installed.mk
build/deps-installed.mk: $(DEPS_GOALS)
	@mkdir -p $(@D) && touch $@
endif
endif
