# Frame pointers let `perf record -g` and eBPF tools unwind. Leaves, where the hot loops are, keep
# the register.
LANGUAGE += -fno-omit-frame-pointer -momit-leaf-frame-pointer

PACKAGES += systemtap-sdt-dev

# The command with simulated disks in place of its back ends.
SIMULATED_OBJECTS := $(call objects,perf/simulated)
$(BUILD)/perf/faro-simulated: $(COMMAND_OBJECTS) $(SIMULATED_OBJECTS) $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(LINK) -Wl,--wrap=io_backend_choose,--wrap=file_device,--wrap=file_set_direct $^ $(LIBS) \
	    $(ALLOCATOR) -o $@
-include $(SIMULATED_OBJECTS:.o=.d)

test: $(BUILD)/perf/faro-simulated

# `make bench-scale` takes about 90 seconds; SCALE_FLAGS=--help tells how to vary it.
.PHONY: bench-scale
bench-scale: $(addprefix $(BUILD)/,faro perf/faro-simulated perf/generate perf/digest)
	python3 perf/scale.py --build $(BUILD) $(SCALE_FLAGS)
