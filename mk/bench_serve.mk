# `make bench-serve` compares `faro serve` with Spark's shuffle service, in about 2.5 minutes.
# BENCH_FLAGS='--rounds 1 small' narrows it; BENCH_FLAGS=--help tells the rest.

$(BUILD)/perf/SparkService.class: perf/SparkService.java $(BUILD)/spark/home
	$(JAVAC) -cp '$(SPARK_HOME)/jars/*' -d $(@D) $<

.PHONY: bench-serve
bench-serve: $(BUILD)/faro $(BUILD)/perf/load $(BUILD)/perf/SparkService.class
	PATH="$(JAVA_HOME)/bin:$$PATH" python3 perf/serve.py --build $(BUILD) --spark $(SPARK_HOME) \
	    $(BENCH_FLAGS)

# So that the peer is known to compile.
test-spark: $(BUILD)/perf/SparkService.class
