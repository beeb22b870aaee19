# `make lint` checks the whole tree; LINT_FILES='a.c b.h' narrows the C checks.
# `make lint-layers` checks only the structure: see tools/check-layers.sh.

LINT_FILES ?= $(shell find include src tools tests perf examples -name '*.[ch]' 2>/dev/null)
# The analyser's steps in each function. Its own default of 225000 takes six times as long.
TIDY_STEPS ?= 25000
TIDY_TARGETS := $(addprefix tidy/,$(filter %.c,$(LINT_FILES)))

.PHONY: lint lint-c lint-shell lint-python lint-layers format $(TIDY_TARGETS)
lint: lint-c lint-shell lint-python lint-layers

lint-c: $(TIDY_TARGETS)
	@clang-format --dry-run --Werror $(LINT_FILES)

$(TIDY_TARGETS): tidy/%:
	@clang-tidy --quiet $* -- $(LANGUAGE) -Itests $(TIDY_FLAGS) \
	    $(if $(filter %_avx2.c,$*),$(AVX2)) -fno-caret-diagnostics \
	    -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STEPS)

lint-shell:
	shellcheck .ci/run $(shell find tools tests perf -name '*.sh')

# mk/bench.mk finds or installs these two.
PYTHON_FILES = $(shell find tests perf tools -name '*.py' -o -name '*.pyi')
lint-python: $(filter build/conda/%,$(RUFF) $(MYPY))
	$(RUFF) check --config perf/ruff.toml --quiet $(PYTHON_FILES)
	$(RUFF) format --config perf/ruff.toml --check --quiet $(PYTHON_FILES)
	$(MYPY) --strict --ignore-missing-imports --no-error-summary perf
	$(MYPY) --strict --no-error-summary --python-version 3.10 $(BUILD)/python/faro \
	    tools/python/build_backend.py tests/python/hints.py

lint-layers:
	tools/check-layers.sh

format:
	clang-format -i $(LINT_FILES)
