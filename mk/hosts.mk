# The launcher that tests/hosts runs the command under. A sanitizer would only slow it down.

$(BUILD)/hard-host: tests/hosts/launcher/hard-host.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< -o $@

test: $(BUILD)/hard-host
