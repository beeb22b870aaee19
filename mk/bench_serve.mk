# `make bench-serve` compares `faro serve` with Spark's shuffle service, in about 5 minutes.
# BENCH_FLAGS='--rounds 1 small' narrows it; BENCH_FLAGS=--help tells the rest.

$(BUILD)/perf/SparkService.class: perf/SparkService.java $(BUILD)/spark/home
	$(JAVAC) -cp '$(SPARK_HOME)/jars/*' -d $(@D) $<

LOAD_OBJECTS := $(call objects,perf/load)
$(BUILD)/perf/load: $(LOAD_OBJECTS) $(BUILD)/internal.a
	@mkdir -p $(@D)
	$(BRIEFLY) $(LINK) $^ $(LIBS) -o $@
-include $(LOAD_OBJECTS:.o=.d)

test: $(BUILD)/perf/load

.PHONY: bench-serve
bench-serve: $(BUILD)/faro $(BUILD)/perf/load $(BUILD)/perf/SparkService.class
	PATH="$(JAVA_HOME)/bin:$$PATH" python3 perf/serve.py --build $(BUILD) --spark $(SPARK_HOME) \
	    $(BENCH_FLAGS)

# So that the peer is known to compile.
test-spark: $(BUILD)/perf/SparkService.class
