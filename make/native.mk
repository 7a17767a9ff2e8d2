# The Rust libraries and programs.

.PHONY: native native-test header

NOTICES := $(NATIVE)/ferrule-ThirdPartyNotices.txt
CARGO_FOLDER := $(or $(CARGO_TARGET_DIR),target)
CARGO_OUTPUT := $(CARGO_FOLDER)$(if $(CROSS),/$(RUST_TARGET))/release
# Cargo compiles a crate again for each set of features, and works them out from the packages named.
# So builds and tests name the same packages, and leave out those whose dependencies would add features.
CARGO_PACKAGES := --release --locked --workspace --exclude ferrule-benches --exclude ferrule-loom
CARGO_BUILD = $(if $(CROSS),$(CROSS_BUILD),cargo build) $(CARGO_PACKAGES) --lib $(CARGO_FEATURES)
RUST_SOURCES := Cargo.toml Cargo.lock \
	$(shell find core capi jni worker -name target -prune -o \( -name '*.rs' -o -name '*.proto' -o -name '*.py' \) -print 2>/dev/null)

LIBRARIES := $(call library,ferrule ferrule_jni)
PROGRAMS := $(call program,ferrule-worker ferrule)

# Makes the library in the folder $(1) one that programs can be linked with.
ifeq ($(SYSTEM),windows)
make-linkable = cp $(CARGO_OUTPUT)/libferrule.dll.a $(1)/ferrule.lib
else
make-linkable = ln -sf $(LIBRARY) $(1)/$(SONAME)
endif

ifneq ($(origin NATIVE),command line)
native: runtime $(if $(CROSS),cross-tools) ## Build the libraries and programs, with the runtime beside them, in build/native
	$(call need,cargo cc)
	$(CARGO_BUILD) --bins
	@tools/place.sh $(NATIVE) $(addprefix $(CARGO_OUTPUT)/,$(LIBRARIES) $(PROGRAMS)) $(RUNTIME)/*
	@$(call make-linkable,$(NATIVE))
	@test $(NOTICES) -nt Cargo.lock || { python3 tools/crate_notices.py $(RUST_TARGET) > $(NOTICES).part; mv $(NOTICES).part $(NOTICES); }
endif

ifneq ($(origin NATIVE_TEST),command line)
native-test: $(NATIVE_TEST)/.made ## Build the libraries that can be made to panic, in build/native-test

# These take the place of the real ones in Cargo's folder, and `native` always has Cargo put those back first.
$(NATIVE_TEST)/.made: $(RUST_SOURCES) tools/runtime-requirement.txt | runtime $(if $(CROSS),cross-tools)
	$(call need,cargo cc)
	$(CARGO_BUILD) --features fault-injection
	@tools/place.sh $(NATIVE_TEST) $(addprefix $(CARGO_OUTPUT)/,$(LIBRARIES)) $(RUNTIME)/*
	@$(call make-linkable,$(NATIVE_TEST))
	@ln -sf $(abspath $(NATIVE))/$(call program,ferrule-worker) $(NATIVE_TEST)/
	@touch $@
endif

header: venv ## Write include/ferrule.h, and the Python declarations, from the Rust source
	$(call need,cargo cc)
	FERRULE_WRITE_HEADER=1 cargo test $(CARGO_PACKAGES) --test header
	$(PYTHON) python-ctypes/generate.py
