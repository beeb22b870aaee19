# `make install` and `make uninstall`. Any of these directories may be set on the command line, and
# DESTDIR goes before them all. Neither target writes to a build directory that is up to date.

PREFIX       ?= /usr/local
BINDIR       = $(PREFIX)/bin
LIBDIR       = $(PREFIX)/lib
INCLUDEDIR   = $(PREFIX)/include
DATADIR      = $(PREFIX)/share
MANDIR       = $(DATADIR)/man
DOCDIR       = $(DATADIR)/doc/faro
PKGCONFIGDIR = $(LIBDIR)/pkgconfig
BASHDIR      = $(DATADIR)/bash-completion/completions
ZSHDIR       = $(DATADIR)/zsh/site-functions
SYSTEMDDIR   = $(PREFIX)/lib/systemd/system

# Without it, the loader does not find a new library in /usr/local/lib.
LDCONFIG = $(if $(DESTDIR),:,if [ "$$(id -u)" = 0 ]; then PATH=$$PATH:/sbin ldconfig; fi)

FUNCTION_PATTERN := s/^FARO_API [^(]*\(faro_[a-z0-9_]*\)(.*/\1/p
FUNCTIONS  = $(shell sed -n '$(FUNCTION_PATTERN)' include/faro.h)
UNITS     := $(wildcard tools/faro/*.service)
DOCUMENTS := README.md LICENSE $(wildcard docs/*.md docs/*.svg docs/*/*.svg examples/*.c)

# So that pkg-config can follow a tree that has been moved.
PC_LIBDIR     = $(patsubst $(PREFIX)/%,$${prefix}/%,$(LIBDIR))
PC_INCLUDEDIR = $(patsubst $(PREFIX)/%,$${prefix}/%,$(INCLUDEDIR))

sed_text = $(subst |,\|,$(subst &,\&,$(subst \,\\,$(1))))
FILL_IN = sed $(foreach name,VERSION PREFIX PC_LIBDIR PC_INCLUDEDIR DOCDIR STATIC_LIBS, \
                  -e 's|@$(name)@|$(call sed_text,$($(name)))|') \
              -e 's|/usr/bin/faro|$(call sed_text,$(BINDIR))/faro|'

# $(call install_texts,FILES,DIRECTORY) fills them in on the way, and drops an ending of ".in".
install_texts = install -d '$(DESTDIR)$(2)' && for file in $(1); do \
    to='$(DESTDIR)$(2)'/$$(basename $$file .in); \
    $(FILL_IN) $$file >"$$to" && chmod 644 "$$to" || exit; done

.PHONY: install uninstall
install: all
	install -D $(BUILD)/faro '$(DESTDIR)$(BINDIR)/faro'
	install -D -m 644 include/faro.h '$(DESTDIR)$(INCLUDEDIR)/faro.h'
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $(BUILD)/libfaro.a $(BUILD)/libfaro.so.$(VERSION)
	ln -sf libfaro.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libfaro.so'
	install -D -m 644 $(MANUAL)/faro.bash '$(DESTDIR)$(BASHDIR)/faro'
	install -D -m 644 $(MANUAL)/_faro '$(DESTDIR)$(ZSHDIR)/_faro'
	@$(call install_texts,src/faro.pc.in,$(PKGCONFIGDIR))
	@$(call install_texts,$(UNITS),$(SYSTEMDDIR))
	@$(call install_texts,$(MANUAL)/*.1,$(MANDIR)/man1)
	@$(call install_texts,$(MANUAL)/libfaro.3,$(MANDIR)/man3)
	@for name in $(FUNCTIONS); do ln -sf libfaro.3 '$(DESTDIR)$(MANDIR)'/man3/$$name.3 || exit; done
	@for file in $(DOCUMENTS); do install -D -m 644 $$file '$(DESTDIR)$(DOCDIR)'/$$file || exit; done
	@$(LDCONFIG)

# Needs no build, so it knows the commands' pages by the title that they were given.
uninstall:
	$(RM) '$(DESTDIR)$(BINDIR)/faro' '$(DESTDIR)$(INCLUDEDIR)/faro.h'
	$(RM) $(foreach end,a so so.$(VERSION),'$(DESTDIR)$(LIBDIR)/libfaro.$(end)')
	$(RM) '$(DESTDIR)$(LIBDIR)/$(SONAME)' '$(DESTDIR)$(PKGCONFIGDIR)/faro.pc'
	$(RM) '$(DESTDIR)$(BASHDIR)/faro' '$(DESTDIR)$(ZSHDIR)/_faro'
	$(RM) $(foreach unit,$(notdir $(UNITS)),'$(DESTDIR)$(SYSTEMDDIR)/$(unit)')
	@for page in '$(DESTDIR)$(MANDIR)'/man1/faro*.1; do \
	    if grep -qs '^\.TH FARO.* "faro [0-9.]*"' "$$page"; then $(RM) "$$page" || exit; fi; done
	@$(RM) $(foreach name,libfaro $(FUNCTIONS),'$(DESTDIR)$(MANDIR)/man3/$(name).3')
	@$(RM) $(foreach file,$(DOCUMENTS),'$(DESTDIR)$(DOCDIR)/$(file)')
	@if [ -d '$(DESTDIR)$(DOCDIR)' ]; then find '$(DESTDIR)$(DOCDIR)' -type d -empty -delete; fi
	@$(LDCONFIG)

# For the tests of what is installed.
PACKAGES += pkgconf man-db zsh
