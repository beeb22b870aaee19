# make test-fresh-debian   as root: the README's commands in a minimal Debian SUITE, then a job with
#                          each of the package, the wheel and the jar in another

SUITE ?= stable

.PHONY: test-fresh-debian
test-fresh-debian:
	@tools/install-packages.sh debootstrap git
	$(MAKE) --silent $(SPARK_HOME)/jars
	$(OWN_FLAGS) tests/packaging/fresh_debian.sh $(SUITE) '$(CURDIR)' '$(SPARK_HOME)'
