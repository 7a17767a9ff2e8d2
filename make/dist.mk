# What is shipped.

.PHONY: dist dist-all prefix install wheel

# Lays out the C prefix under $(1). No file in it names the prefix, so it can be moved.
lay-out = tools/lay_out.sh "$(1)" $(NATIVE) $(SONAME) $(VERSION)

install: native ## Install the headers, the library and the command under PREFIX
	@$(call lay-out,$(DESTDIR)$(PREFIX))
	@echo "Installed Ferrule $(VERSION) in $(DESTDIR)$(PREFIX)"

DIST_PREFIX := dist$(if $(CROSS),/$(CROSS))

prefix: native
	rm -rf $(addprefix $(DIST_PREFIX)/,include lib bin share)
	@$(call lay-out,$(DIST_PREFIX))

WHEEL_FOLDER ?= dist

wheel: venv native
	$(if $(CROSS),,rm -f $(WHEEL_FOLDER)/ferrule-*.whl)
	FERRULE_NATIVE=$(abspath $(NATIVE)) $(PYTHON) -m build --wheel --outdir $(WHEEL_FOLDER) python-ctypes

dist: prefix wheel jar spark-jar maven-repository ## Build the C prefix, the jars, a Maven repository and the wheel in dist/

# The jars take their native files from the folder that holds one for each platform.
dist-all: ## Build all that for four platforms, on Linux
	rm -rf dist jni/*/target
	for platform in $(PLATFORMS); do $(MAKE) prefix wheel CROSS=$$platform; done
	$(MAKE) jar spark-jar maven-repository NATIVE=build/cross JAR_PLATFORM=. MAVEN_FLAGS="$(MAVEN_FLAGS) -Dferrule.slim"
	for platform in $(PLATFORMS); do cp jni/java/target/ferrule-$(VERSION)-$$platform.jar dist/ferrule-$$platform.jar; done
	rm -rf jni/*/target
	$(PYTHON) -m pytest tests/install/check_dist_all.py
