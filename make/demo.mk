# One model run from three languages, and another timed against ONNX Runtime.

.PHONY: demo

demo: ## Classify handwritten digits from C, Java and Python, and race ONNX Runtime
	$(call need,python3 cargo cc javac mvn)
	@$(MAKE) venv native models jar
	@$(IN_TREE) $(PYTHON) examples/digits/demo.py $(MODELS)/digits.onnx $(abspath $(NATIVE)) $(JAR)
	@$(IN_TREE) $(PYTHON) examples/speed.py
