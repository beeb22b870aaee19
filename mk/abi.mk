# `make check-abi` fails if the shared library's interface is not the stored one. If the change is
# one that docs/library.md allows, `make update-abi` stores it, and from then on it is kept too.

STORED_ABI := src/libfaro.abi

# Only what faro.h shows, and nothing of where or for which 64-bit processor it was built.
$(BUILD)/libfaro.abi: $(BUILD)/libfaro.so
	@readelf --sections $< | grep -c debug_info >/dev/null || \
	    { echo "$< has no types to compare: build it with -g" >&2; exit 1; }
	abidw --headers-dir include --drop-private-types --exported-interfaces-only \
	    --drop-undefined-syms --no-architecture --no-corpus-path --no-comp-dir-path \
	    --no-elf-needed --no-show-locs --type-id-style hash --out-file $@ $<

.PHONY: check-abi update-abi
check-abi: $(BUILD)/libfaro.abi
	@abidiff --harmless $(STORED_ABI) $< || \
	    { echo "The ABI has changed. If it has only grown, run 'make update-abi'." >&2; exit 1; }

update-abi: $(BUILD)/libfaro.abi
	cp $< $(STORED_ABI)
