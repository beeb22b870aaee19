# The locales that the tests use, compiled from the sources in the package `locales`. The machine's
# own are left alone. tests/support/locales.h has the same list.

TEST_LOCALES := en_US.UTF-8 de_DE.UTF-8 cs_CZ.UTF-8 fr_CA.UTF-8 de_DE.ISO-8859-1

.PHONY: test-locales
test: test-locales
test-locales: $(if $(wildcard /usr/share/i18n/locales/en_US), \
                  $(TEST_LOCALES:%=$(BUILD)/locales/%/LC_COLLATE))

$(BUILD)/locales/%/LC_COLLATE:
	@mkdir -p $(@D)
	$(BRIEFLY) localedef -i $(basename $*) -f $(patsubst .%,%,$(suffix $*)) $(@D)
