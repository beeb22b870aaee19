# The launcher that tests/hosts runs the command under. A sanitizer would only slow it down.

$(BUILD)/hard-host: tests/hosts/launcher/hard-host.c $(wildcard tests/support/supervisor.[ch]) \
                    tests/support/seccomp.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) -Itests $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(filter %.c,$^) -o $@

test: $(BUILD)/hard-host
