# make spark               build/faro-spark.jar, for the Spark in SPARK_HOME
# make test-spark          run real Spark jobs; SPARK_TESTS=ClusterTest picks among tests/spark/*Test.java
# make test-spark-service  a cluster for each way to secure `faro serve`; CLUSTERS=TLS picks by name
# make bench-spark         compare with Spark's writer; BENCH_FLAGS=--help tells more
# make bench-push          time a job of tiny blocks with push and without; BENCH_FLAGS likewise
# make deps-spark          install a JDK
#
# Without SPARK_HOME, conda-forge's Spark is installed under build/. SPARK_VERSION=3.5 picks which.

SPARK_VERSION ?= 4.1
SPARK_HOME    ?= build/conda/spark-$(SPARK_VERSION)/pyspark
JAVA_HOME     ?= $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))

SPARK_BUILD := $(BUILD)/spark
# Spark's jars name annotations and other jars that are not shipped with them.
JAVAC = $(JAVA_HOME)/bin/javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC --release 17 \
        -proc:none -Xlint:all,-path,-classfile $(if $(WERROR),-Werror)
SPARK_JAVA = JAVA_HOME=$(JAVA_HOME) SPARK_HOME=$(abspath $(SPARK_HOME)) \
             FARO_BUILD=$(abspath $(BUILD)) tests/spark/java.sh

.PHONY: deps-spark spark test-spark test-spark-service bench-spark bench-push spark-home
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

$(SPARK_BUILD)/classes.stamp: $(wildcard tools/spark/*.java) $(SPARK_BUILD)/home
	$(RM) -r $(SPARK_BUILD)/classes
	$(JAVAC) -cp '$(SPARK_HOME)/jars/*' -d $(SPARK_BUILD)/classes -h $(SPARK_BUILD) \
	    $(filter %.java,$^)
	@touch $@

JNI_FLAGS = -isystem $(JAVA_HOME)/include -isystem $(JAVA_HOME)/include/linux
SPARK_LIBRARY := org/apache/spark/shuffle/faro/libfaro-spark.so

# A section for each function lets the linker drop datasets and the codecs of files, and with them
# ISA-L, Jansson and libbz2, which have no archives that can go into a shared object.
SPARK_LIBS    := -luring -lzstd -llz4 -lxxhash -ldeflate
SPLIT_OBJECTS := $(patsubst $(BUILD)/%,$(SPARK_BUILD)/%, \
                     $(filter $(call objects,src/api src/codec src/dataset),$(LIBRARY_OBJECTS)))
SPARK_OBJECTS := $(SPLIT_OBJECTS) \
                 $(filter-out $(SPLIT_OBJECTS:$(SPARK_BUILD)/%=$(BUILD)/%),$(LIBRARY_OBJECTS))
-include $(SPLIT_OBJECTS:.o=.d)

$(SPARK_BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(BRIEFLY) $(COMPILE) $(if $(filter %_avx2.c,$<),$(AVX2)) -ffunction-sections -fdata-sections \
	    -MMD -MP -c $< -o $@

# Executors need nothing but libc.
$(SPARK_BUILD)/native/$(SPARK_LIBRARY): $(wildcard tools/spark/*.[ch]) tools/spark/glue.map \
                                        $(SPARK_OBJECTS) $(SPARK_BUILD)/classes.stamp
	@mkdir -p $(@D)
	$(COMPILE) $(JNI_FLAGS) $$(printf -- '-include %s ' $(SPARK_BUILD)/*_Native*.h) $(LDFLAGS) \
	    -shared $(filter %.c %.o,$^) -Wl,--version-script,tools/spark/glue.map,--gc-sections \
	    -Wl,--no-undefined,--as-needed,--strip-debug -static-libgcc \
	    -Wl,-Bstatic $(SPARK_LIBS) -Wl,-Bdynamic -lm -o $@

# The licences of the libraries that are linked in ask that their notices travel with the jar.
NOTICES := $(wildcard $(patsubst %,/usr/share/doc/%-dev/copyright, \
                                 liburing libzstd liblz4 libdeflate libxxhash))

$(BUILD)/faro-spark.jar: $(SPARK_BUILD)/native/$(SPARK_LIBRARY) LICENSE
	install -D -m 644 LICENSE $(SPARK_BUILD)/native/META-INF/LICENSE
	tail -v -n +1 $(NOTICES) </dev/null >$(SPARK_BUILD)/native/META-INF/NOTICE
	$(JAVA_HOME)/bin/jar --create --file $@ -C $(SPARK_BUILD)/classes . -C $(SPARK_BUILD)/native .

spark: $(BUILD)/faro-spark.jar

$(SPARK_BUILD)/tests.jar: $(wildcard tests/spark/*.java perf/spark/*.java) $(SPARK_BUILD)/classes.stamp
	$(RM) -r $(SPARK_BUILD)/tests
	$(JAVAC) -cp '$(SPARK_BUILD)/classes:$(SPARK_HOME)/jars/*' -d $(SPARK_BUILD)/tests \
	    $(filter %.java,$^)
	$(JAVA_HOME)/bin/jar --create --file $@ -C $(SPARK_BUILD)/tests .

$(SPARK_BUILD)/libhost.so: tests/spark/preload/host.c tests/support/wrap/blocks.c \
                           tests/support/wrap/blocks.h tests/support/seccomp.h
	@mkdir -p $(@D)
	$(COMPILE) $(JNI_FLAGS) -Itests -Wno-missing-prototypes $(LDFLAGS) -shared $(filter %.c,$^) -o $@

SPARK_TESTS ?= $(basename $(notdir $(wildcard tests/spark/*Test.java)))

test-spark: spark $(BUILD)/faro $(SPARK_BUILD)/tests.jar $(SPARK_BUILD)/libhost.so
	@set -e; for test in $(SPARK_TESTS); do echo "$$test"; $(SPARK_JAVA) $$test; done

test-spark-service: spark $(BUILD)/faro $(SPARK_BUILD)/tests.jar
	@$(SPARK_JAVA) ServiceMatrix '$(CLUSTERS)'

bench-push: spark $(BUILD)/faro $(SPARK_BUILD)/tests.jar
	@FARO_JVM_FLAGS=-Xmx2g $(SPARK_JAVA) PushBench $(BENCH_FLAGS)

bench-spark: spark $(SPARK_BUILD)/tests.jar
	@FARO_JVM_FLAGS='-Xms4g -Xmx4g' $(SPARK_JAVA) SparkBench $(BENCH_FLAGS)

LINT_PACKAGES += default-jdk-headless
tidy/tools/spark/% tidy/tests/spark/%: TIDY_FLAGS += $(JNI_FLAGS)
