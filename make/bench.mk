# Benchmarks, each beside its peer.

.PHONY: bench bench-rust bench-python bench-peers

bench: bench-rust bench-python bench-java bench-spark ## Run the benchmarks, and print one table of ratios
	$(PYTHON) benches/report.py

.PHONY: bench-models
bench-models: models
	$(PYTHON) -m benches.python._tree_models

bench-rust: native minilm bench-models
	FERRULE_NATIVE=$(abspath $(NATIVE)) cargo bench --locked -p ferrule-benches -- $(ARGS)

bench-python: venv venv-torch native models bench-peers
	$(IN_TREE) $(PYTHON) -m benches.python

# Apart from build/venv, so that the tests neither install nor import them.
bench-peers: build/peers/requirements.txt

build/peers/requirements.txt: tools/requirements-bench.txt | venv
	rm -rf build/peers
	$(VENV)/bin/pip install --quiet --no-compile --no-deps --target build/peers -r $<
	cp $< $@
