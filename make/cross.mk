# Building for other platforms. Zig is the linker, since it brings the system libraries' interfaces for all of them.

.PHONY: cross-tools check-platforms

CROSS_TOOLS := $(VENV)-cross
CROSS_BUILD.linux = cargo zigbuild --target $(RUST_TARGET).$(GLIBC_FLOOR)
WINDOWS_LINKER := $(CURDIR)/tools/link_windows.sh
CROSS_BUILD.windows = CARGO_TARGET_X86_64_PC_WINDOWS_GNULLVM_LINKER=$(WINDOWS_LINKER) cargo build --target $(RUST_TARGET)
# The stub in tools/package/macos stands in for a framework of Apple's SDK. It lists what our crates import.
CROSS_BUILD.macos = CARGO_TARGET_AARCH64_APPLE_DARWIN_RUSTFLAGS="-L framework=$(CURDIR)/tools/package/macos" \
	cargo zigbuild --target $(RUST_TARGET)
CROSS_BUILD = PATH="$(CROSS_TOOLS)/bin:$$PATH" $(CROSS_BUILD.$(SYSTEM))

cross-tools:
	$(call need,rustup)
	$(call install-requirements,$(CROSS_TOOLS),tools/requirements-cross.txt)
	@rustup --quiet target add $(RUST_TARGET)

OTHER_TARGETS := $(foreach other,$(filter-out $(HOST_PLATFORM),$(PLATFORMS)),$(RUST_TARGET.$(other)))

# It has a folder of its own, so that it need not wait for another Cargo command. One crate needs Zig, to assemble.
check-platforms: cross-tools ## Type-check and lint the Rust code for the other platforms
	$(call need,cargo-clippy)
	@rustup --quiet target add $(OTHER_TARGETS)
	PATH="$(CROSS_TOOLS)/bin:$$PATH" cargo-zigbuild clippy $(CARGO_PACKAGES) --target-dir $(CARGO_FOLDER)/platforms \
		$(addprefix --target=,$(OTHER_TARGETS)) -- -D warnings
