# The Spark transformer.

.PHONY: spark spark-jar deploy-spark lint-spark test-spark test-spark-on test-spark-all bench-spark

SPARK_JAR := $(CURDIR)/dist/ferrule-spark.jar
SPARK_3_JAR := $(CURDIR)/dist/ferrule-spark_2.12.jar
# The jars are compiled against these two. Keep this version equal to that in jni/spark/spark3/pom.xml.
SPARK := $(CURDIR)/build/spark
SPARK_3 := $(CURDIR)/build/spark-3.5.10
# What test-spark-all tests besides: the oldest release that each jar supports, and the lines in between.
SPARK_VERSIONS ?= 3.5.0 4.0.0 4.1.4 4.2.1
SPARK_TEST_PACKAGES := $(CURDIR)/build/spark-tests

# A folder from `pip install --target`, for `make test-spark-on PYSPARK=folder`.
PYSPARK := $(SPARK)
WITH_SPARK = PYTHONPATH=$(abspath $(PYSPARK)):$(SPARK_TEST_PACKAGES) SPARK_HOME=$(abspath $(PYSPARK))/pyspark \
	PYSPARK_PYTHON=$(PYTHON) \
	FERRULE_SPARK_JAR=$(if $(wildcard $(PYSPARK)/pyspark/jars/spark-core_2.12-*),$(SPARK_3_JAR),$(SPARK_JAR))

SPARK_SOURCES := jni/spark/pom.xml $(wildcard jni/spark/*/pom.xml) jni/spark/src python-ctypes/ferrule/spark.py
SPARK_MVN = $(MVN) --quiet -f jni/pom.xml -Pspark --projects spark/spark3,spark/spark4 --also-make -Dmaven.test.skip \
	-Dspark3.classpath=$(SPARK_3)/classpath.jar -Dspark4.classpath=$(SPARK)/classpath.jar

# Makes the folder $(1) hold the requirement file $(2). It is outside build/venv, but uses that environment's NumPy.
define install-beside-venv
@if ! cmp -s $(2) $(1)/installed.txt; then \
	echo "Installing $(2) into $(1)"; \
	rm -rf $(1); \
	$(VENV)/bin/pip install --quiet --no-compile --no-deps --target $(1) -r $(2); \
	cp $(2) $(1)/installed.txt; \
fi
endef

.PRECIOUS: $(CURDIR)/build/spark-%/installed.txt
$(CURDIR)/build/spark-%/installed.txt: | venv
	rm -rf $(@D)
	$(VENV)/bin/pip install --quiet --no-compile --target $(@D) pyspark==$*
	echo pyspark==$* > $@

spark: venv $(SPARK_3)/installed.txt
	$(call need,javac)
	$(call install-beside-venv,$(SPARK),tools/requirements-spark.txt)
	@# The manifests of Derby and the Scala compiler name missing jars, which would make javac warn.
	@for folder in $(SPARK) $(SPARK_3); do cd $$folder; if test ! -e classpath.jar; then \
		{ echo "Class-Path: "; ls pyspark/jars/*.jar | grep -v -e /derby -e /scala-compiler | sed 's/^/  /'; } > manifest; \
		jar --create --file classpath.jar --manifest manifest; \
	fi; done

# Makes the jar $(2) of all that is in dist/ferrule.jar and in the jar of the module $(1). Its POM needs
# no dependency then.
define join-jars
rm -rf build/joined; mkdir -p build/joined; \
(cd build/joined; jar --extract --file $(CURDIR)/jni/spark/$(1)/target/$(basename $(notdir $(2)))-$(VERSION).jar; \
	jar --extract --file $(JAR); rm -rf module-info.class META-INF/maven/dev.ferrule/ferrule; \
	sed -i.old '/<dependencies>/,/<\/dependencies>/d' META-INF/maven/*/*/pom.xml; rm META-INF/maven/*/*/*.old); \
jar --create --file $(2) --manifest build/joined/META-INF/MANIFEST.MF -C build/joined .; \
rm -rf build/joined
endef

spark-jar: jar spark ## Build the jars for Spark 4 and 3.5 in dist/, which hold the Java API too
	@if test ! -e $(SPARK_JAR) -o ! -e $(SPARK_3_JAR) || test -n "$$(find $(JAR) $(SPARK_SOURCES) -newer $(SPARK_JAR))"; then \
		echo "Building $(SPARK_JAR) and $(SPARK_3_JAR)"; \
		$(SPARK_MVN) package; \
		$(call join-jars,spark3,$(SPARK_3_JAR)); \
		$(call join-jars,spark4,$(SPARK_JAR)); \
	fi

maven-repository: deploy-spark

# The artifacts depend on dev.ferrule:ferrule, which this deploys with them.
deploy-spark: native spark
	$(call need,javac mvn)
	$(SPARK_MVN) -Dmaven.install.skip -Prelease deploy -DaltDeploymentRepository=folder::file://$(abspath $(REPOSITORY))

lint: lint-spark

lint-spark: spark
	cd python-ctypes && $(WITH_SPARK) $(VENV)/bin/mypy --strict --cache-dir $(SPARK)/.mypy ferrule/spark.py

test-spark: spark-jar ## Run the tests on the newest Spark, and the main ones on Spark 3.5; ARGS selects some
	@$(MAKE) test-spark-on
	@$(MAKE) test-spark-on PYSPARK=$(SPARK_3) $(if $(ARGS),,ARGS='-m essential')

test-spark-all: spark-jar $(SPARK_VERSIONS:%=$(CURDIR)/build/spark-%/installed.txt) ## Run the tests on every supported Spark
	@for folder in $(SPARK) $(SPARK_3) $(SPARK_VERSIONS:%=build/spark-%); do $(MAKE) test-spark-on PYSPARK=$$folder; done

test-spark-on: spark-jar models venv-torch
	$(call install-beside-venv,$(SPARK_TEST_PACKAGES),tools/requirements-spark-tests.txt)
	$(WITH_SPARK) $(PYTHON) -m pytest -o pythonpath=. tests/spark $(ARGS)

bench-spark: spark-jar bench-models
	$(WITH_SPARK) $(PYTHON) -m benches.spark $(ARGS)
