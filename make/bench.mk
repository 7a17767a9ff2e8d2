# Benchmarks, each beside its peer.

.PHONY: bench bench-rust bench-python

bench: bench-rust bench-python bench-java bench-spark ## Run the benchmarks, and print one table of ratios
	$(PYTHON) benches/report.py

bench-rust: native minilm
	FERRULE_NATIVE=$(abspath $(NATIVE)) cargo bench --locked -p ferrule-benches -- $(ARGS)

bench-python: venv native models
	$(IN_TREE) $(PYTHON) -m benches.python
