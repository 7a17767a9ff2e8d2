# The tests of `ferrule.export` that need PyTorch. `make pytest` runs the others.

.PHONY: test-export test-export-pretrained venv-pretrained

VENV_PRETRAINED := $(VENV)-pretrained
PRETRAINED_REQUIREMENTS := tools/requirements-pretrained.txt tools/requirements-torch.txt

test-export: venv-torch native ## Test ferrule.export on small PyTorch models
	$(IN_TREE) $(VENV_TORCH)/bin/python -m pytest -p no:cacheprovider tests/export/pytorch $(ARGS)

test-export-pretrained: venv-pretrained native jar ## Export ResNet-18, DistilBERT and others, which it downloads
	$(IN_TREE) $(VENV_PRETRAINED)/bin/python -m pytest -p no:cacheprovider tests/export/pretrained $(ARGS)

# As for venv-torch. torchvision's compiled part must come from the same source as PyTorch.
venv-pretrained:
	@if command -v micromamba > /dev/null && ! cat $(PRETRAINED_REQUIREMENTS) | cmp -s - $(VENV_PRETRAINED)/installed.txt; then \
		echo "Installing PyTorch and torchvision into $(VENV_PRETRAINED)"; \
		rm -rf $(VENV_PRETRAINED); \
		micromamba create --quiet --yes --prefix $(VENV_PRETRAINED) --override-channels --channel conda-forge \
			python=3.11 pip pytorch-cpu=$(TORCH_VERSION) $$(grep -hE '^(numpy|torchvision)=' $(PRETRAINED_REQUIREMENTS)); \
	fi
	$(call install-requirements,$(VENV_PRETRAINED),$(PRETRAINED_REQUIREMENTS))
