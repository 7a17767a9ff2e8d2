# PyTorch, for the tests of the Python engine and of `ferrule.export`.

.PHONY: venv-torch

VENV_TORCH := $(VENV)-torch
TORCH_VERSION := $(shell sed -n 's/^torch==//p' tools/requirements-torch.txt)

# PyPI's wheel for Linux brings gigabytes of CUDA libraries. So where micromamba is installed, PyTorch is
# conda-forge's build for CPUs, and pip adds the rest.
venv-torch: ## Make build/venv-torch, with PyTorch
	@if command -v micromamba > /dev/null && ! test -d $(VENV_TORCH)/lib/python3.11/site-packages/torch-$(TORCH_VERSION)*-info; then \
		echo "Installing PyTorch $(TORCH_VERSION) into $(VENV_TORCH)"; \
		rm -rf $(VENV_TORCH); \
		micromamba create --quiet --yes --prefix $(VENV_TORCH) --override-channels --channel conda-forge \
			python=3.11 pip pytorch-cpu=$(TORCH_VERSION) $$(grep ^numpy tools/requirements-torch.txt); \
	fi
	$(call install-requirements,$(VENV_TORCH),tools/requirements-torch.txt)
