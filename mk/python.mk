# make python        the Python package, for PYTHONPATH=build/python
# make wheel         build/faro-VERSION-*.whl, for every CPython from 3.10; it needs only libc
# make check-wheel   install that wheel, and from a git URL, outside the checkout, and run jobs
#
# PYTHON= names the interpreter whose headers are used.

PYTHON ?= python3
PYTHON_FLAGS = -isystem '$(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')'

PACKAGES += python3-dev python3-venv

PYTHON_PACKAGE  := $(BUILD)/python/faro
OPTIONS_OBJECT  := $(BUILD)/obj/tools/python/print_options.o
NATIVE_OBJECTS  := $(filter-out $(OPTIONS_OBJECT),$(call objects,tools/python))
PYTHON_MODULES  := $(patsubst tools/python/faro/%,$(PYTHON_PACKAGE)/%, \
                       $(wildcard tools/python/faro/*.py* tools/python/faro/py.typed)) \
                   $(PYTHON_PACKAGE)/_options.py
-include $(patsubst %.o,%.d,$(OPTIONS_OBJECT) $(NATIVE_OBJECTS))

$(NATIVE_OBJECTS): LANGUAGE += $(PYTHON_FLAGS)
tidy/tools/python/%: TIDY_FLAGS += $(PYTHON_FLAGS)

$(PYTHON_PACKAGE)/%: tools/python/faro/%
	@install -D -m 644 $< $@

$(BUILD)/print-options: $(OPTIONS_OBJECT) $(LIBRARY_OBJECTS)
	$(BRIEFLY) $(LINK) $^ $(LIBS) -o $@

$(PYTHON_PACKAGE)/_options.py: $(BUILD)/print-options
	@mkdir -p $(@D)
	$< >$@

# The wheel has the shared libraries in faro/libs. The older kind of run path also serves the
# libraries that those need in turn.
$(PYTHON_PACKAGE)/_native.abi3.so: $(NATIVE_OBJECTS) $(LIBRARY_OBJECTS) tools/python/native.map
	@mkdir -p $(@D)
	$(BRIEFLY) $(LINK) -shared -static-libgcc -Wl,--version-script,tools/python/native.map \
	    -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/libs' $(filter %.o,$^) $(LIBS) -o $@

.PHONY: python wheel check-wheel
python: $(PYTHON_MODULES) $(PYTHON_PACKAGE)/_native.abi3.so

wheel: python
	$(RM) $(BUILD)/faro-*.whl
	$(PYTHON) -B tools/python/build_backend.py $(PYTHON_PACKAGE) $(BUILD)

check-wheel: wheel
	$(OWN_FLAGS) tests/python/check_wheel.sh '$(PYTHON)' $(abspath $(BUILD))/faro-*.whl '$(CURDIR)'

# An ordinary interpreter cannot load a module that was built with a sanitizer.
test: $(if $(SANITIZE),,python)

lint-python: $(PYTHON_MODULES)
