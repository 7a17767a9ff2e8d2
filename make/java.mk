# The Java API.

.PHONY: jar install-java deploy-java maven-repository test-java record-java lint-java format-java bench-java

JAR := $(CURDIR)/dist/ferrule.jar
# It is `.` if NATIVE has a folder for each platform.
JAR_PLATFORM := $(PLATFORM)
MVN := mvn --batch-mode --no-transfer-progress $(MAVEN_FLAGS) \
	-Dferrule.platform=$(JAR_PLATFORM) -Dferrule.native=$(abspath $(NATIVE)) -Dferrule.native.test=$(abspath $(NATIVE_TEST))
JAVA_MODULE := -f jni/pom.xml --projects java --also-make
JAVA_SOURCES = $(shell find jni tests examples benches -name target -prune -o -name '*.java' -print)
JAVA_FORMAT_VERSION := 1.28.0
JAVA_FORMAT := build/java/google-java-format-$(JAVA_FORMAT_VERSION)-all-deps.jar
# The tests run on this JDK as well as on the default one, where it is installed.
NEWER_JDK ?= $(lastword $(sort $(wildcard /usr/lib/jvm/*-2[1-9]-*)))

jar: native ## Build dist/ferrule.jar
	$(call need,javac mvn)
	@if test ! -e $(JAR) || test -n "$$(find $(NATIVE)/ jni/pom.xml jni/java/pom.xml jni/java/src/main -newer $(JAR))"; then \
		echo "Building $(JAR)"; \
		$(MVN) --quiet $(JAVA_MODULE) -Dmaven.test.skip package; \
		mkdir -p $(dir $(JAR)); \
		cp jni/java/target/ferrule-$(VERSION).jar $(JAR); \
	fi

# The API and its adapters, each with its sources and Javadoc.
RELEASE_JAVA = $(MVN) --quiet -f jni/pom.xml -Dmaven.test.skip -Prelease
REPOSITORY ?= dist/maven
TEST_REPOSITORY := $(CURDIR)/build/maven

install-java: native ## Install dev.ferrule:ferrule and its adapters in the local Maven repository
	$(call need,javac mvn)
	$(RELEASE_JAVA) install

deploy-java: native
	$(call need,javac mvn)
	$(RELEASE_JAVA) -Dmaven.install.skip deploy -DaltDeploymentRepository=folder::file://$(abspath $(REPOSITORY))

maven-repository: deploy-java ## Put every jar, with its POM, sources and Javadoc, in the Maven repository dist/maven

# The deploy also installs the jars, for the example.
test-java: native-test native minilm ## Run the JUnit tests, and those of the Java example
	$(call need,javac mvn gradle)
	rm -rf $(TEST_REPOSITORY)
	$(RELEASE_JAVA) deploy -DaltDeploymentRepository=folder::file://$(TEST_REPOSITORY)
	$(MVN) -f jni/pom.xml -Dferrule.repository=$(TEST_REPOSITORY) test
	$(if $(NEWER_JDK),$(MVN) $(JAVA_MODULE) -Djvm=$(NEWER_JDK)/bin/java -DexcludedGroups=once surefire:test)
	$(MVN) -f examples/http-service/pom.xml $(if $(NEWER_JDK),-Djvm=$(NEWER_JDK)/bin/java) test

record-java: native
	$(MVN) --quiet -f jni/java/pom.xml -Dtest=ApiTest -Dferrule.record=true test

$(JAVA_FORMAT):
	$(call need,javac mvn)
	$(MVN) --quiet -f jni/pom.xml --non-recursive dependency:copy -DoutputDirectory=$(CURDIR)/$(@D) \
		-Dartifact=com.google.googlejavaformat:google-java-format:$(JAVA_FORMAT_VERSION):jar:all-deps

lint-java: $(JAVA_FORMAT)
	@java -jar $(JAVA_FORMAT) --dry-run --set-exit-if-changed $(JAVA_SOURCES)

format-java: $(JAVA_FORMAT)
	@java -jar $(JAVA_FORMAT) --replace $(JAVA_SOURCES)

RAW_RUN = $(abspath $(CARGO_OUTPUT))/raw-run

bench-java: minilm bench-models venv-torch install-java
	$(MVN) --quiet -f benches/java/pom.xml compile dependency:build-classpath
	test -x $(RAW_RUN) || cargo build --release --locked -p ferrule-benches --bin raw-run
	FERRULE_NATIVE=$(abspath $(NATIVE)) FERRULE_RAW_RUN=$(RAW_RUN) FERRULE_NEWER_JDK=$(NEWER_JDK) \
		java -cp "benches/java/target/classes:$$(cat benches/java/target/classpath.txt)" dev.ferrule.bench.Main $(ARGS)
