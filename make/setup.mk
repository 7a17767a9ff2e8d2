# What is downloaded or generated before anything is built.

.PHONY: venv venv-tensorflow runtime models minilm

# Makes the environment $(1) hold the requirement files $(2). A copy of them records what it has.
define install-requirements
$(call need,python3)
@if ! cat $(2) | cmp -s - $(1)/installed.txt; then \
	echo "Installing $(firstword $(2)) into $(1)"; \
	test -x $(1)/bin/pip || python3 -m venv $(1); \
	$(1)/bin/pip install --quiet --no-compile -r $(firstword $(2)); \
	cat $(2) > $(1)/installed.txt; \
fi
endef

venv: ## Make build/venv, with the Python packages that tests and tools use
	$(call install-requirements,$(VENV),tools/requirements.txt tools/runtime-requirement.txt)

# TensorFlow pins many packages of its own, so it lives apart.
venv-tensorflow:
	$(call install-requirements,$(VENV)-tensorflow,tools/requirements-tensorflow.txt)

RUNTIME_RECIPE := tools/runtime-requirement.txt tools/prepare_runtime.py

# It has a small environment of its own, so that building the library does not install all that the tests use.
runtime: ## Put ONNX Runtime in build/runtime
	$(call need,python3)
	@if ! cat $(RUNTIME_RECIPE) | cksum | cmp -s - $(RUNTIME)/.recipe; then \
		echo "Preparing $$(cat tools/runtime-requirement.txt) in $(RUNTIME)"; \
		python3 -m venv build/venv-runtime; \
		build/venv-runtime/bin/pip install --quiet $$(grep ^pyelftools tools/requirements.txt); \
		build/venv-runtime/bin/python tools/prepare_runtime.py $(PLATFORM) $(RUNTIME); \
		cat $(RUNTIME_RECIPE) | cksum > $(RUNTIME)/.recipe; \
	fi

models: $(MODELS)/.made ## Generate the small test models in build/models

$(MODELS)/.made: $(wildcard tests/models/*.py) tools/requirements.txt | venv
	$(PYTHON) -m tests.models $(MODELS)
	@touch $@

minilm: models
	$(PYTHON) -m tests.models --minilm $(MODELS)
