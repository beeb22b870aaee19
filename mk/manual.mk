# Man pages and completions. Those of the command come from its option tables, through a program
# that is linked with them; the library's page comes from faro.h.

MANUAL := $(BUILD)/manual
MANUAL_OBJECTS := $(call objects,tools/manual)

$(BUILD)/faro-manual: $(MANUAL_OBJECTS) $(filter-out %/main.o,$(COMMAND_OBJECTS)) $(BUILD)/internal.a
	$(BRIEFLY) $(LINK) $^ $(LIBS) -o $@

# That program has to run here, so a cross build makes it again with this machine's compiler.
CC_FOR_BUILD ?= cc
ifeq ($(filter $(shell uname -m)-%,$(TARGET)),)
GENERATOR := $(BUILD)/native/faro-manual
$(GENERATOR): $(MANUAL_OBJECTS) $(COMMAND_OBJECTS)
	$(MAKE) BUILD=$(@D) CC='$(CC_FOR_BUILD)' AR=ar TARGET=$(shell uname -m)-linux \
	    CFLAGS=-O0 CPPFLAGS= LDFLAGS= $@
else
GENERATOR := $(BUILD)/faro-manual
endif

.PHONY: manual
all: manual
manual: $(addprefix $(MANUAL)/,faro.1 libfaro.3 faro.bash _faro)

# Also makes faro-COMMAND.1 for each command.
$(MANUAL)/faro.1: $(GENERATOR)
	@mkdir -p $(@D) && $(RM) $(@D)/*.1
	for name in $$($< commands); do $< $$name >$(@D)/faro-$$name.1 || exit; done
	$< faro >$@

$(MANUAL)/libfaro.3: tools/manual/library.awk include/faro.h
	@mkdir -p $(@D)
	awk -v version=$(VERSION) -f $^ >$@

$(MANUAL)/faro.bash: $(GENERATOR) tools/manual/completion.sh
	@mkdir -p $(@D)
	{ cat tools/manual/completion.sh && $< bash; } >$@

$(MANUAL)/_faro: $(GENERATOR)
	@mkdir -p $(@D)
	$< zsh >$@

-include $(MANUAL_OBJECTS:.o=.d)
