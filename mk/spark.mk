# make spark        build/faro-spark.jar, for the Spark in SPARK_HOME
# make test-spark   run real Spark jobs; SPARK_TESTS=ClusterTest picks among tests/spark/*Test.java
# make deps-spark   install a JDK
#
# Without SPARK_HOME, conda-forge's Spark is installed under build/. SPARK_VERSION=3.5 picks which.

SPARK_VERSION ?= 4.1
SPARK_HOME    ?= build/conda/spark-$(SPARK_VERSION)/pyspark
JAVA_HOME     ?= $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))

SPARK_BUILD := $(BUILD)/spark
# Spark's jars name annotations and other jars that are not shipped with them.
JAVAC = $(JAVA_HOME)/bin/javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC --release 17 \
        -proc:none -Xlint:all,-path,-classfile -Werror
SPARK_JAVA = JAVA_HOME=$(JAVA_HOME) SPARK_HOME=$(abspath $(SPARK_HOME)) \
             FARO_BUILD=$(abspath $(BUILD)) tests/spark/java.sh

.PHONY: deps-spark spark test-spark spark-home
deps-spark: deps
	@tools/install-packages.sh default-jdk-headless

# The jars are all that is used, so Python is left out.
build/conda/spark-%/pyspark/jars:
	@command -v micromamba >/dev/null || \
	    { echo "Spark is missing: set SPARK_HOME, or put micromamba on PATH" >&2; exit 1; }
	micromamba create --quiet --yes --no-deps --prefix $(abspath build/conda/spark-$*) \
	    --override-channels --channel conda-forge pyspark=$*

# Changes when another Spark is chosen.
$(SPARK_BUILD)/home: spark-home | $(SPARK_HOME)/jars
	@mkdir -p $(@D)
	@echo $(abspath $(SPARK_HOME)) | cmp -s - $@ || echo $(abspath $(SPARK_HOME)) >$@

spark: $(SPARK_BUILD)/home

$(SPARK_BUILD)/tests.jar: $(wildcard tests/spark/*.java) $(SPARK_BUILD)/home
	$(RM) -r $(SPARK_BUILD)/tests
	$(JAVAC) -cp '$(SPARK_HOME)/jars/*' -d $(SPARK_BUILD)/tests $(filter %.java,$^)
	$(JAVA_HOME)/bin/jar --create --file $@ -C $(SPARK_BUILD)/tests .

SPARK_TESTS ?= $(basename $(notdir $(wildcard tests/spark/*Test.java)))

test-spark: spark $(BUILD)/faro $(SPARK_BUILD)/tests.jar
	@set -e; for test in $(SPARK_TESTS); do echo "$$test"; $(SPARK_JAVA) $$test; done
