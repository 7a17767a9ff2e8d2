# The Rust code under AddressSanitizer, ThreadSanitizer and Miri. Each needs a nightly compiler and a build of its own,
# so none is part of `make test`.

.PHONY: sanitize sanitize-address sanitize-thread sanitize-miri nightly

NIGHTLY ?= nightly
# Naming the target keeps the instrumentation out of build scripts, which the two sanitizers then share.
SANITIZE_CARGO = --locked --target $(RUST_TARGET) --config 'profile.dev.debug="line-tables-only"' \
	--config 'profile.dev.package."*".debug=false' -p ferrule-core -p ferrule-capi
SANITIZE_TESTS := --target-dir target/sanitize --test blobs --test handles --test stress --test rust_api
# Miri cannot call an engine, so it gets the tests that open no session.
MIRI_TESTS := --target-dir target/miri --test blobs --test handles

sanitize: sanitize-address sanitize-thread sanitize-miri ## Test the Rust code under two sanitizers and Miri

nightly:
	$(call need,cargo rustup cc)
	@rustup toolchain list | grep -q '^$(NIGHTLY)-$(RUST_TARGET)' || rustup toolchain install $(NIGHTLY) --profile minimal
	@rustup --quiet component add --toolchain $(NIGHTLY) rust-src miri

sanitize-address: nightly runtime models ## Look for invalid memory accesses and leaks
	RUSTFLAGS=-Zsanitizer=address cargo +$(NIGHTLY) test $(SANITIZE_CARGO) $(SANITIZE_TESTS) $(ARGS)

# ThreadSanitizer must see every lock, so the standard library is compiled again with it.
sanitize-thread: nightly runtime models ## Look for data races
	RUSTFLAGS=-Zsanitizer=thread cargo +$(NIGHTLY) test -Zbuild-std $(SANITIZE_CARGO) $(SANITIZE_TESTS) $(ARGS)

sanitize-miri: nightly ## Look for undefined behaviour in blobs and handles
	cargo +$(NIGHTLY) miri setup
	cargo +$(NIGHTLY) miri test $(SANITIZE_CARGO) $(MIRI_TESTS) $(ARGS)
