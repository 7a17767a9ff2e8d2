# Benchmarks, each beside its peer.

.PHONY: bench bench-rust bench-python

bench: bench-rust bench-python bench-java bench-spark ## Run the benchmarks, and print one table of ratios
	$(PYTHON) benches/report.py

bench-rust: native models
	cargo bench --locked -p ferrule-benches

bench-python: venv native models
	$(IN_TREE) $(PYTHON) -m benches.python
