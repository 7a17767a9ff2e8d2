# What is shipped.

.PHONY: dist install wheel

# Lays out the C prefix under $(1). No file in it names the prefix, so it can be moved.
define lay-out
tools/place.sh "$(1)/include" include/ferrule.h include/ferrule.hpp
tools/place.sh "$(1)/include/ferrule" include/ferrule/*.hpp
tools/place.sh "$(1)/bin" $(NATIVE)/ferrule
tools/place.sh "$(1)/lib" $(NATIVE)/ferrule-worker $(NATIVE)/libonnxruntime_ferrule.so $(NATIVE)/*.txt
@# ONNX Runtime fixes this file's name, so one that is there may belong to an installation of it.
test -e "$(1)/lib/libonnxruntime_providers_shared.so" || cp $(NATIVE)/libonnxruntime_providers_shared.so "$(1)/lib"
install $(NATIVE)/libferrule.so "$(1)/lib/$(SONAME)"
ln -sf $(SONAME) "$(1)/lib/libferrule.so"
tools/place.sh "$(1)/share/doc/ferrule" LICENSE-MIT LICENSE-APACHE
tools/place.sh "$(1)/lib/cmake/ferrule" tools/package/ferrule-config.cmake
mkdir -p "$(1)/lib/pkgconfig"
sed 's/@VERSION@/$(VERSION)/' tools/package/ferrule.pc.in > "$(1)/lib/pkgconfig/ferrule.pc"
sed 's/@VERSION@/$(VERSION)/' tools/package/ferrule-config-version.cmake.in \
	> "$(1)/lib/cmake/ferrule/ferrule-config-version.cmake"
endef

install: native ## Install the headers, the library and the command under PREFIX
	@$(call lay-out,$(DESTDIR)$(PREFIX))
	@echo "Installed Ferrule $(VERSION) in $(DESTDIR)$(PREFIX)"

WHEEL_FOLDER ?= dist

wheel: venv native
	rm -f $(WHEEL_FOLDER)/ferrule-*.whl
	FERRULE_NATIVE=$(abspath $(NATIVE)) $(PYTHON) -m build --wheel --outdir $(WHEEL_FOLDER) python-ctypes

dist: native wheel jar spark-jar maven-repository ## Build the C prefix, the jars, a Maven repository and the wheel in dist/
	rm -rf dist/include dist/lib dist/bin dist/share
	@$(call lay-out,dist)
