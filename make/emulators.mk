# The tests on other platforms' code. Each needs a build of its own, so none is part of `make test`.

.PHONY: test-arm test-windows test-portable emulator test-emulated emulated-c emulated-python emulated-java

test-arm: jar ## Test the build for Linux on Arm under QEMU
	$(MAKE) test-emulated CROSS=linux-aarch64

test-windows: jar ## Test the build for Windows under Wine
	$(call need,micromamba)
	$(MAKE) test-emulated CROSS=windows-x86_64

PORTABLE := NATIVE=$(CURDIR)/build/portable NATIVE_TEST=$(CURDIR)/build/portable-test

test-portable: ## Run the tests on Linux with the system layer that macOS gets
	$(MAKE) native-test native VARIANT=portable CARGO_FEATURES=--features=ferrule-core/portable-unix
	@# The jar holds this variant's library only while these tests run.
	rm -f $(JAR); trap 'rm -f $(JAR)' EXIT; $(MAKE) $(PORTABLE) jar; \
		tools/both.sh "$(MAKE) $(PORTABLE) pytest ARGS='--ignore=tests/install $(ARGS)'" "$(MAKE) $(PORTABLE) test-java"

EMULATOR := $(CURDIR)/build/emulator-$(CROSS)
EMULATOR_RECIPE := tools/emulators/$(CROSS).sh tools/requirements-platforms.txt tools/requirements.txt
TEST_CC.linux := $(CROSS_TOOLS)/bin/python -m ziglang cc -fno-sanitize=all -target aarch64-linux-gnu.$(GLIBC_FLOOR)
# Zig's glibc headers have macros that are not C99.
TEST_CFLAGS.linux := -Wno-c11-extensions
TEST_CC.windows := x86_64-w64-mingw32-gcc-posix -static
WITH_CROSS_CC := CC="$(TEST_CC.$(SYSTEM))" CFLAGS="$(TEST_CFLAGS.$(SYSTEM))"

emulator: venv cross-tools
	@if ! cat $(EMULATOR_RECIPE) | cmp -s - $(EMULATOR)/installed.txt; then \
		echo "Setting up $(EMULATOR)"; \
		rm -rf $(EMULATOR); \
		$(WITH_CROSS_CC) NATIVE=$(NATIVE) REQUIREMENTS=$(CURDIR)/tools/requirements-platforms.txt \
			tools/emulators/$(CROSS).sh $(EMULATOR) $(VENV)/bin/pip; \
		cat $(EMULATOR_RECIPE) > $(EMULATOR)/installed.txt; \
	fi

test-emulated: native-test native minilm emulator
	@tools/both.sh "$(MAKE) emulated-python" "$(MAKE) emulated-c emulated-java"

# Without cached bytecode, an emulated Python takes seconds to start.
EMULATED = $(IN_TREE) FERRULE_TEST_LIBRARY=$(NATIVE_TEST)/$(LIBRARY) \
	PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=$(EMULATOR)/bytecode \
	FERRULE_TEST_PLATFORM=$(CROSS) FERRULE_TEST_EMULATOR=$(EMULATOR)/bin

# Here pytest itself runs on this machine, and only the programs that it starts are emulated.
emulated-c:
	$(EMULATED) $(WITH_CROSS_CC) FERRULE_EMULATED_LIBRARY=$(NATIVE)/$(LIBRARY) FERRULE_LIBRARY=$(CURDIR)/build/native/libferrule.so \
		$(PYTHON) -m pytest $(or $(ARGS),tests/c/test_client.py tests/conformance/test_cases.py)

emulated-python:
	$(EMULATED) $(EMULATOR)/bin/python -m pytest $(or $(ARGS),python-ctypes/tests tests/builtin) < /dev/null

emulated-java:
	$(EMULATED) $(MVN) $(JAVA_MODULE) -Pemulated -Djvm=$(EMULATOR)/bin/java $(ARGS) test
	rm -rf jni/java/target
