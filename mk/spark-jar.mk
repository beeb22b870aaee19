# make spark                also makes build/faro-spark.pom; SPARK_GROUP is its Maven group
# make test-spark-versions  test one jar on each of SPARK_VERSIONS; SPARK_TESTS picks, as usual

SPARK_GROUP    ?= faro
SPARK_VERSIONS ?= 3.5 4.0 4.1

POM_IN_JAR := $(BUILD)/spark/native/META-INF/maven

# Changes when the group or the version does.
$(BUILD)/faro-spark.pom: tools/spark/pom.xml.in spark-pom
	@mkdir -p $(@D)
	@echo '$(SPARK_GROUP)' | grep -qxE '[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*' || \
	    { echo "SPARK_GROUP must be a Maven group, such as com.example" >&2; exit 1; }
	@sed 's/@GROUP@/$(SPARK_GROUP)/; s/@VERSION@/$(VERSION)/; s/@TARGET@/$(TARGET)/' $< >$@.new
	@if cmp -s $@.new $@; then $(RM) $@.new; else mv $@.new $@; fi

$(BUILD)/spark/pom.stamp: $(BUILD)/faro-spark.pom
	$(RM) -r $(POM_IN_JAR)
	install -D -m 644 $< $(POM_IN_JAR)/$(SPARK_GROUP)/faro-spark/pom.xml
	printf 'groupId=%s\nartifactId=faro-spark\nversion=%s\n' $(SPARK_GROUP) $(VERSION) \
	    >$(POM_IN_JAR)/$(SPARK_GROUP)/faro-spark/pom.properties
	@touch $@

$(BUILD)/faro-spark.jar: $(BUILD)/spark/pom.stamp

# What the tests see as the build directory. They are compiled for each Spark; the plugin is not.
$(BUILD)/spark-versions/%/spark/tests.jar: $(wildcard tests/spark/*.java) $(BUILD)/faro-spark.jar \
                                           | build/conda/spark-%/pyspark/jars
	$(RM) -r $(BUILD)/spark-versions/$*
	@mkdir -p $(@D)
	ln -s ../../faro ../../faro-spark.jar $(BUILD)/spark-versions/$*
	ln -s ../../../spark/libhost.so $(@D)
	$(JAVAC) -cp '$(BUILD)/faro-spark.jar:build/conda/spark-$*/pyspark/jars/*' -d $(@D)/tests \
	    $(filter %.java,$^)
	$(JAVA_HOME)/bin/jar --create --file $@ -C $(@D)/tests .

# One jar serves every Spark only if it links to the same methods whichever it is compiled against.
LIST_LINKS = find $(1) -name '*.class' -exec $(JAVA_HOME)/bin/javap -v -p {} + | \
             sed -n 's|.* = [A-Za-z]*ref .*// *||p' | sort -u

.PHONY: check-spark-jar
check-spark-jar: $(BUILD)/faro-spark.jar | build/conda/spark-3.5/pyspark/jars
	$(RM) -r $(BUILD)/spark/oldest
	$(JAVAC) -cp 'build/conda/spark-3.5/pyspark/jars/*' -d $(BUILD)/spark/oldest tools/spark/*.java
	$(call LIST_LINKS,$(BUILD)/spark/oldest) >$(BUILD)/spark/oldest/links
	test -s $(BUILD)/spark/oldest/links
	$(call LIST_LINKS,$(BUILD)/spark/classes) | diff $(BUILD)/spark/oldest/links -

# Naming Spark's jars here keeps make from removing them as intermediate files.
.PHONY: spark-pom test-spark-versions
test-spark-versions: $(BUILD)/faro $(BUILD)/spark/libhost.so \
                     $(SPARK_VERSIONS:%=build/conda/spark-%/pyspark/jars) \
                     $(SPARK_VERSIONS:%=$(BUILD)/spark-versions/%/spark/tests.jar)
	@set -e; for version in $(SPARK_VERSIONS); do for test in $(SPARK_TESTS); do \
	    echo "$$test on Spark $$version"; \
	    JAVA_HOME=$(JAVA_HOME) SPARK_HOME=$(CURDIR)/build/conda/spark-$$version/pyspark \
	        FARO_BUILD=$(abspath $(BUILD))/spark-versions/$$version tests/spark/java.sh $$test; \
	done; done
