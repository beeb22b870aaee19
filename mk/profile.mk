# Frame pointers let `perf record -g` and eBPF tools unwind.
LANGUAGE += -fno-omit-frame-pointer

PACKAGES += systemtap-sdt-dev

# The command with simulated disks in place of its back ends.
SIMULATED_OBJECTS := $(call objects,perf/simulated) $(filter %/deferred.o,$(WRAP_OBJECTS))
$(BUILD)/perf/faro-simulated: $(COMMAND_OBJECTS) $(SIMULATED_OBJECTS) $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(BRIEFLY) $(LINK) $(WRAPS) $^ $(LIBS) $(ALLOCATOR) -o $@
-include $(SIMULATED_OBJECTS:.o=.d)

test: $(BUILD)/perf/faro-simulated

# `make bench-scale` takes about 90 seconds; SCALE_FLAGS=--help tells how to vary it.
.PHONY: bench-scale
bench-scale: $(addprefix $(BUILD)/,faro perf/faro-simulated perf/generate perf/digest)
	python3 perf/scale.py --build $(BUILD) $(SCALE_FLAGS)

# `make profile WORKLOAD=sort-records` takes SIZE as `make bench` does; see PROFILE_FLAGS=--help.
# `make bench-serial` shows how much of each job only one of 64 workers can do.
WORKLOAD ?= sort-records
SERIAL_CASES ?= partition-200 sort-records sort-intervals sort-urls shuf-urls count-words \
                count-distinct join-orders
PROFILER = python3 perf/profiler.py --build $(BUILD) $(if $(SIZE),--size '$(SIZE)')

.PHONY: profile bench-serial deps-profile
profile bench-serial: $(addprefix $(BUILD)/,faro perf/generate perf/digest)
profile:
	set -f; $(PROFILER) $(PROFILE_FLAGS) $(WORKLOAD)
bench-serial:
	$(PROFILER) --serial --cores 64 --memory 1280 $(PROFILE_FLAGS) $(SERIAL_CASES)
deps-profile:
	@tools/install-packages.sh linux-perf
