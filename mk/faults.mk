# make test-faults    fail every call of every scene in tests/faults, and print the counts
#
# `make test` tries a sample of the same faults. FARO_FAULT_SEED=N picks another sample.

RIG_OBJECTS := $(call objects,tests/faults/rig)

# The command's own objects, with every call that the rig has a wrapper for led through it.
$(BUILD)/faro-faults: $(RIG_OBJECTS) $(WRAP_OBJECTS) $(COMMAND_OBJECTS) $(BUILD)/internal.a
	$(BRIEFLY) $(LINK) $(WRAPS) $^ $(LIBS) -o $@

test: $(BUILD)/faro-faults

$(BUILD)/faro-fault-tests: $(call objects,tests/faults tests/support) \
                           $(BUILD)/obj/tests/serve/peer.o $(BUILD)/internal.a
	$(LINK) $^ $(LIBS) -lcriterion -o $@

.PHONY: test-faults
test-faults: $(BUILD)/faro $(BUILD)/faro-faults $(BUILD)/faro-fault-tests
	@$(RM) $(BUILD)/fault-counts
	FARO_FAULT_RUNS=all FARO_FAULT_COUNTS=$(abspath $(BUILD))/fault-counts \
	    FARO_BUILD=$(abspath $(BUILD)) FARO_SOURCE=$(CURDIR) $(BUILD)/faro-fault-tests $(TEST_FLAGS)
	@awk '{ scene[$$1] += $$3; kind[$$2] += $$3; all += $$3 } \
	    END { for (name in scene) printf "scene %-24s %7d\n", name, scene[name]; \
	          for (name in kind) printf "kind  %-24s %7d\n", name, kind[name]; \
	          printf "total %-24s %7d\n", "faults", all }' $(BUILD)/fault-counts | sort

-include $(RIG_OBJECTS:.o=.d)
