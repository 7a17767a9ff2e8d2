# The Spark transformer.

.PHONY: spark spark-jar lint-spark test-spark bench-spark

SPARK_JAR := $(CURDIR)/dist/ferrule-spark.jar
SPARK := $(CURDIR)/build/spark
# Naming another folder from `pip install --target`, as in `make test-spark PYSPARK=folder`, tests that Spark.
PYSPARK := $(SPARK)
SPARK_SOURCES := jni/spark/pom.xml jni/spark/src python-ctypes/ferrule/spark.py
WITH_SPARK = PYTHONPATH=$(abspath $(PYSPARK)) SPARK_HOME=$(abspath $(PYSPARK))/pyspark PYSPARK_PYTHON=$(PYTHON)

# Spark is installed outside build/venv, but uses the NumPy and pandas of that environment.
spark: venv
	$(call need,javac)
	@if ! cmp -s tools/requirements-spark.txt $(SPARK)/installed.txt; then \
		echo "Installing tools/requirements-spark.txt into $(SPARK)"; \
		rm -rf $(SPARK); \
		$(VENV)/bin/pip install --quiet --no-compile --no-deps --target $(SPARK) -r tools/requirements-spark.txt; \
		cp tools/requirements-spark.txt $(SPARK)/installed.txt; \
	fi
	@# The manifests of Derby and the Scala compiler name missing jars, which would make javac warn.
	@cd $(SPARK); if test ! -e classpath.jar; then \
		{ echo "Class-Path: "; ls pyspark/jars/*.jar | grep -v -e /derby -e /scala-compiler | sed 's/^/  /'; } > manifest; \
		jar --create --file classpath.jar --manifest manifest; \
	fi

spark-jar: jar spark ## Build dist/ferrule-spark.jar, which holds the Java API too
	@if test ! -e $(SPARK_JAR) || test -n "$$(find $(JAR) $(SPARK_SOURCES) -newer $(SPARK_JAR))"; then \
		echo "Building $(SPARK_JAR)"; \
		$(MVN) --quiet -f jni/pom.xml -Pspark -Dspark.classpath=$(SPARK)/classpath.jar -Dmaven.test.skip package; \
		install -m 644 jni/spark/target/ferrule-spark-$(VERSION)-all.jar $(SPARK_JAR); \
	fi

lint: lint-spark

lint-spark: spark
	cd python-ctypes && $(WITH_SPARK) $(VENV)/bin/mypy --strict --cache-dir $(SPARK)/.mypy ferrule/spark.py

test-spark: spark-jar models ## Run the tests on a Spark cluster of two executors; ARGS selects some
	$(WITH_SPARK) FERRULE_SPARK_JAR=$(SPARK_JAR) $(PYTHON) -m pytest -o pythonpath=. tests/spark $(ARGS)

bench-spark: spark-jar models
	$(WITH_SPARK) FERRULE_SPARK_JAR=$(SPARK_JAR) $(PYTHON) -m benches.spark
