# Tests and linters.

.PHONY: test prerequisites test-rust pytest lint lint-rust lint-python lint-c format record soak fuzz

C_SOURCES = $(filter-out include/ferrule.h tests/abi/frozen/ferrule.h, \
	$(shell find include tests examples benches tools -name target -prune -o \( -name '*.[ch]' -o -name '*.[ch]pp' \) -print))

BUILT := NATIVE=$(NATIVE) NATIVE_TEST=$(NATIVE_TEST)
# These go with the JVM's tests, which evens the two sides out.
SECOND_SIDE := tests/install tests/c tests/cpp

# Most steps keep only one core busy, so they run two at a time. Those side by side write no file in common.
test: prerequisites ## Run every test and linter
	@tools/both.sh "$(MAKE) native-test native" "$(MAKE) venv-tensorflow venv-torch minilm lint-python lint-c lint-java lint-spark"
	@tools/both.sh "$(MAKE) lint-rust test-rust" "$(MAKE) $(BUILT) jar check-platforms"
	@tools/both.sh "$(MAKE) $(BUILT) pytest ARGS='$(addprefix --ignore=,$(SECOND_SIDE))'" \
		"$(MAKE) $(BUILT) test-java test-spark test-export && $(MAKE) $(BUILT) pytest ARGS='$(SECOND_SIDE)'"

# Named together and first, rather than one by one between builds.
prerequisites:
	$(call need,python3 cargo cargo-clippy rustfmt cc c++ javac mvn gradle git rustup cmake pkg-config valgrind luajit strace)

test-rust: runtime models
	FERRULE_ONNXRUNTIME=$(RUNTIME)/$(call library,onnxruntime_ferrule) cargo test $(CARGO_PACKAGES)
	cargo test --release --locked -p ferrule-loom

pytest: venv venv-tensorflow venv-torch native-test native models jar ## Run the tests that pytest drives; ARGS selects some
	$(IN_TREE) FERRULE_TEST_LIBRARY=$(abspath $(NATIVE_TEST))/$(LIBRARY) $(PYTHON) -m pytest $(ARGS)

lint: lint-python lint-c lint-java lint-rust ## Run the linters, and check the formatting

lint-rust:
	$(call need,cargo-clippy rustfmt)
	cargo fmt --all --check
	cargo clippy --release --locked --workspace --all-targets --all-features -- -D warnings

lint-python: venv
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	cd python-ctypes && $(VENV)/bin/mypy --strict -p ferrule
	$(VENV)/bin/mypy --strict --ignore-missing-imports core/src/engine/python

lint-c: venv
	@$(VENV)/bin/clang-format --dry-run --Werror $(C_SOURCES)

format: venv format-java ## Format the source of every language
	cargo fmt --all
	$(VENV)/bin/ruff check --fix-only .
	$(VENV)/bin/ruff format .
	@$(VENV)/bin/clang-format -i $(C_SOURCES)

record: venv native record-java ## Record additions to the public interface, and write docs/options.md
	$(IN_TREE) $(PYTHON) -m tests.abi.record
	$(IN_TREE) $(PYTHON) -m tools.option_page

soak: venv native models jar ## Race calls in each language, and inject faults; CALLS and KILLS set counts, ARGS='--only forks c' parts
	$(IN_TREE) $(PYTHON) -m tests.soak $(if $(CALLS),--calls $(CALLS)) $(if $(KILLS),--kills $(KILLS)) $(ARGS)

FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= wire model builtin image option
# The instrumentation that libFuzzer reads. Naming the target keeps it out of build scripts.
FUZZ_FLAGS := --cfg fuzzing -C debug-assertions -C passes=sancov-module \
	$(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)

fuzz: models ## Fuzz each of our decoders for FUZZ_SECONDS
	$(call need,cargo cc c++)
	PYTHONPATH=. $(PYTHON) fuzz/seed.py $(MODELS) build/fuzz
	test -e fuzz/Cargo.lock || cp Cargo.lock fuzz/
	RUSTFLAGS="$(FUZZ_FLAGS)" cargo build --release --manifest-path fuzz/Cargo.toml --target $(RUST_TARGET)
	for target in $(FUZZ_TARGETS); do \
		FERRULE_FUZZ=$$target fuzz/target/$(RUST_TARGET)/release/decoders build/fuzz/$$target \
			-artifact_prefix=build/fuzz/$$target- -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=20 \
			-print_final_stats=1; \
	done
