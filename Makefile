# make            build/faro, both libraries, the man pages and the completions
# make deps       install the packages that building and testing need (Debian, Ubuntu)
# make demo       shuffle a real file and show the result
# make test       run the tests; TEST_FLAGS='--filter merge/*' picks some
# make install    to /usr/local; docs/install.md has PREFIX, packages and cross builds
# make dist       a tarball; `make deb` makes Debian packages of it
# make spark      build/faro-spark.jar, the Spark plugin; `make test-spark` tests it
# make lint       formatter and linters; `make format` rewrites the C sources
# make bench      compare with DuckDB, Polars and coreutils; `make profile` runs a case under perf
# make clean      remove build/
#
# The longer checks are test-faults, test-kills, test-push-kills, test-gnu-sort, test-huge,
# test-ports, test-sanitizers, test-fresh-debian, check-release and fuzz.
# Each file in mk/ begins with its own targets and settings.
# SANITIZE=address,undefined or SANITIZE=thread builds in a directory of its own.
# V=1 shows the commands in full.

VERSION := $(shell sed -n 's/^.define FARO_VERSION "\(.*\)"/\1/p' include/faro.h)
SONAME  := libfaro.so.0

comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))

CFLAGS  ?= -O2 -g
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
TARGET  := $(shell $(CC) -dumpmachine)
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
            $(if $(WERROR),-Werror)
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
LANGUAGE  := -std=gnu11 -D_GNU_SOURCE -Iinclude -Isrc
# At -Og, gcc cannot do the inlining that xxhash.h demands, nor see that TRY() has set a result.
FOR_OG     = $(if $(filter -Og,$(CFLAGS)),-DXXH_NO_INLINE_HINTS -Wno-uninitialized)
COMPILE    = $(CC) $(LANGUAGE) $(WARNINGS) -pthread -fPIC -fvisibility=hidden $(SANITIZER) \
             $(FOR_OG) $(CPPFLAGS) $(CFLAGS)
LINK       = $(CC) -pthread $(SANITIZER) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed

LIBS      := -luring -lzstd -llz4 -lisal -ldeflate -llzma -lbz2 -lbrotlienc -lbrotlidec \
             -ljansson -lm
# libfaro.a has zlib in place of ISA-L; src/codec/inflater.h says why. An archive does not name
# the libraries that it needs in turn: Brotli's needs its common part, and Debian 13's lz4 needs xxHash.
STATIC_LIBS := $(subst -lbrotlidec,-lbrotlidec -lbrotlicommon,$(LIBS:-lisal=-lz)) -lxxhash
# A sanitizer brings its own allocator.
ALLOCATOR := $(if $(SANITIZE),,-l:libjemalloc_pic.a -lm)

# Files named *_avx2.c hold the code that is chosen at run time; elsewhere they compile to nothing.
AVX2 := $(if $(filter x86_64%,$(TARGET)),-mavx2 -mbmi -mbmi2 -mpclmul -mpopcnt)

# Put before a long command, to show the name of what it makes instead.
BRIEFLY = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),,@echo 'making $@';)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addsuffix /*.c,$(1))))
LIBRARY_OBJECTS := $(filter-out %/inflater_zlib.o, \
                       $(call objects,$(filter-out src/serve%,$(wildcard src/* src/*/*))))
STATIC_OBJECTS  := $(LIBRARY_OBJECTS:%/inflater_isal.o=%/inflater_zlib.o)
SERVE_OBJECTS   := $(call objects,src/serve src/serve/*)
COMMAND_OBJECTS := $(call objects,tools/faro)
TEST_OBJECTS    := $(call objects,tests tests/*)
WRAP_OBJECTS    := $(call objects,tests/support/wrap)

# In a recipe: the linker's flags for each WRAPPER in the objects; see tests/support/wrap/wrap.h.
WRAPS = $$(nm $(filter %.o,$^) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

.DELETE_ON_ERROR:
.PHONY: all test demo clean
all: $(BUILD)/faro $(BUILD)/libfaro.a $(BUILD)/libfaro.so

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(BRIEFLY) $(COMPILE) $(if $(filter %_avx2.c,$<),$(AVX2)) -MMD -MP -c $< -o $@

$(BUILD)/obj/tests/%.o $(BUILD)/obj/perf/%.o: LANGUAGE += -Itests

# Everything with its internal names, for the command and the tests.
$(BUILD)/internal.a: $(LIBRARY_OBJECTS) $(SERVE_OBJECTS)
	$(RM) $@
	$(BRIEFLY) $(AR) rcs $@ $^

$(BUILD)/faro: $(COMMAND_OBJECTS) $(BUILD)/internal.a
	$(BRIEFLY) $(LINK) $^ $(LIBS) $(ALLOCATOR) -o $@

# One object with the internal names made local, so that they cannot clash with a program's.
# That takes machine code, which gcc must be asked for under -flto.
FINISH_LTO = $(if $(filter -flto%,$(CFLAGS)),$(CFLAGS) \
                 $(if $(findstring clang,$(shell $(CC) --version)),,-flinker-output=nolto-rel))
$(BUILD)/libfaro.a: $(STATIC_OBJECTS)
	$(BRIEFLY) $(CC) -r -nostdlib $(FINISH_LTO) $^ -o $(BUILD)/obj/libfaro.o
	$(OBJCOPY) --localize-hidden $(BUILD)/obj/libfaro.o
	$(RM) $@
	$(AR) rcs $@ $(BUILD)/obj/libfaro.o

$(BUILD)/libfaro.so: $(LIBRARY_OBJECTS) src/libfaro.map
	$(BRIEFLY) $(LINK) -shared -Wl,-soname,$(SONAME),--version-script,src/libfaro.map $(LIBRARY_OBJECTS) \
	    $(LIBS) -o $@.$(VERSION)
	ln -sf libfaro.so.$(VERSION) $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

$(BUILD)/faro-tests: $(TEST_OBJECTS) $(BUILD)/internal.a
	$(BRIEFLY) $(LINK) $^ $(LIBS) -lcriterion -lsqlite3 -lz -o $@

test: all $(BUILD)/faro-tests
	FARO_BUILD=$(abspath $(BUILD)) FARO_SOURCE=$(CURDIR) FARO_PYTHON=$(abspath $(TEST_PYTHON)) \
	    $(BUILD)/faro-tests $(TEST_FLAGS)

demo: $(BUILD)/faro
	@tools/demo.sh $(BUILD)

clean:
	$(RM) -r build

include $(wildcard mk/*.mk)
-include $(patsubst %.o,%.d,$(LIBRARY_OBJECTS) $(SERVE_OBJECTS) $(COMMAND_OBJECTS) $(TEST_OBJECTS) \
                            $(WRAP_OBJECTS) $(STATIC_OBJECTS))
