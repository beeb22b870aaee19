# The launcher that tests/hosts runs the command under. A sanitizer would only slow it down.

$(BUILD)/hard-host: tests/hosts/launcher/hard-host.c $(wildcard tests/support/supervisor.[ch]) \
                    tests/support/seccomp.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -Itests $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(filter %.c,$^) -o $@

test: $(BUILD)/hard-host

# `make test-kills` ends jobs at 2,000 random moments, or at KILLS. KILL_SEED=N draws others.
.PHONY: test-kills
test-kills: $(BUILD)/faro $(BUILD)/faro-tests $(BUILD)/hard-host
	KILLS=$(or $(KILLS),2000) FARO_BUILD=$(abspath $(BUILD)) FARO_SOURCE=$(CURDIR) \
	    FARO_PYTHON=$(abspath $(TEST_PYTHON)) $(BUILD)/faro-tests --filter 'kills/leave_*'
