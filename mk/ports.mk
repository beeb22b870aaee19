# make deps-ports      install the tools for all of these
# make check-release   for CI: the ABI, clang, an arm64 compile, and test-packages
# make test-ports      too slow for CI: an arm64 build run under qemu, and other packagers' flags

ARM64_CC := aarch64-linux-gnu-gcc
SYSROOT  := build/arm64-sysroot
# Debian keeps two of OpenSSL's headers with the host's. They suit any 64-bit processor.
ARM64_CPPFLAGS = '-idirafter /usr/include/$(shell $(CC) -print-multiarch)'

.PHONY: deps-ports objects check-release check-clang check-arm64 test-ports test-arm64 test-flags
deps-ports: deps
	@tools/install-packages.sh abigail-tools clang git qemu-user \
	    $(if $(filter aarch64-%,$(TARGET)),,gcc-aarch64-linux-gnu libc6-dev-arm64-cross)

check-release: test-packages check-abi check-clang check-arm64
test-ports: test-arm64 test-flags

objects: $(LIBRARY_OBJECTS) $(STATIC_OBJECTS) $(SERVE_OBJECTS) $(COMMAND_OBJECTS)

# $(call try_build,NAME,SETTINGS,EMULATOR) builds in a directory of its own, and runs the result.
define try_build
+$(MAKE) --silent BUILD=build/$(1) WERROR=1 $(2) all
tests/packaging/smoke.sh build/$(1) $(3)
endef

check-clang:
	$(call try_build,clang,CC=clang CFLAGS=-O1)

# The libraries' headers are the same for every processor, so only linking needs arm64's packages.
check-arm64:
	$(MAKE) --silent BUILD=build/arm64-objects WERROR=1 CC=$(ARM64_CC) \
	    CPPFLAGS=$(ARM64_CPPFLAGS) objects

$(SYSROOT):
	tools/fetch-sysroot.sh arm64 $@ libc6 libgcc-s1 liburing-dev liburing2 libjemalloc-dev \
	    libzstd-dev libzstd1 liblz4-dev liblz4-1 zlib1g-dev zlib1g libdeflate-dev libdeflate0 \
	    liblzma-dev liblzma5 libbz2-dev libbz2-1.0 libjansson-dev libjansson4 \
	    libisal-dev libisal2 libbrotli-dev libbrotli1

ARM64_LDFLAGS := -L$(abspath $(SYSROOT))/usr/lib/aarch64-linux-gnu

test-arm64: | $(SYSROOT)
	$(call try_build,arm64,CC=$(ARM64_CC) CPPFLAGS=$(ARM64_CPPFLAGS) \
	    LDFLAGS='$(ARM64_LDFLAGS)',qemu-aarch64 -L $(SYSROOT))

test-flags:
	$(call try_build,gcc-lto,CC=gcc CFLAGS='-O3 -flto=auto' CPPFLAGS=-D_FORTIFY_SOURCE=3)
	$(call try_build,gcc-small,CC=gcc CFLAGS=-Os)
	$(call try_build,clang-fast,CC=clang CFLAGS=-O3)
