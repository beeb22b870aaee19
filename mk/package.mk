# make dist            build/faro-VERSION.tar.gz
# make deb             build/*.deb, from that tarball
# make test-packages   install from a git URL, the tarball and the .deb files, and use each

RELEASE := faro-$(VERSION)
TARBALL := $(BUILD)/$(RELEASE).tar.gz

# An unpacked tarball has no git, but nothing else either.
LIST_SOURCES := $(if $(wildcard .git),git ls-files -z,find . -path ./build -prune -o ! -type d -printf '%P\0')
SOURCE_DATE_EPOCH ?= $(shell $(if $(wildcard .git),git log -1 --format=%ct,stat -c %Y Makefile))

PACKAGES += debhelper

.PHONY: dist deb test-packages test-from-git test-from-tarball test-from-deb

# The same sources give the same bytes.
dist:
	@mkdir -p $(BUILD)
	$(LIST_SOURCES) | LC_ALL=C sort -z | tar --create --file $(TARBALL) --use-compress-program 'gzip -9n' \
	    --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX --mtime=@$(SOURCE_DATE_EPOCH) \
	    --transform 's|^|$(RELEASE)/|S' --null --files-from -

# The packages get the distribution's flags, and none of this make's.
deb: dist
	$(RM) -r $(BUILD)/deb $(BUILD)/*.deb && mkdir $(BUILD)/deb
	tar -xf $(TARBALL) -C $(BUILD)/deb
	cd $(BUILD)/deb/$(RELEASE) && $(OWN_FLAGS) dpkg-buildpackage --build=binary --no-sign
	mv $(BUILD)/deb/*.deb $(BUILD)/
	$(RM) -r $(BUILD)/deb

OWN_FLAGS := env $(addprefix -u ,MAKEFLAGS MAKELEVEL BUILD SANITIZE CFLAGS CPPFLAGS LDFLAGS DESTDIR)

test-packages: test-from-deb test-from-git test-from-tarball

test-from-git:
	$(OWN_FLAGS) tests/packaging/install_from.sh git 'file://$(CURDIR)'

test-from-tarball: dist
	$(OWN_FLAGS) tests/packaging/install_from.sh tarball '$(abspath $(TARBALL))'

test-from-deb: deb
	tests/packaging/install_from.sh debs '$(abspath $(BUILD))'
