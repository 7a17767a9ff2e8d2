# `make help` lists the targets. The rules are in make/, one file a subject.

.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
# Cargo and Maven use every core by themselves, and two Cargo builds share one output folder.
.NOTPARALLEL:
# The flags are not in .SHELLFLAGS, which the make of macOS lacks.
SHELL := bash -eu -o pipefail
MAKEFLAGS += --no-print-directory

include make/platform.mk

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
PREFIX ?= /usr/local

VENV := $(CURDIR)/build/venv
PYTHON := $(VENV)/bin/python
RUNTIME := $(CURDIR)/build/runtime$(if $(CROSS),-$(CROSS))
MODELS := $(CURDIR)/build/models
VARIANT := native
# Naming either on the command line, as in `make pytest NATIVE=folder`, uses that folder and compiles no Rust.
NATIVE := $(CURDIR)/build/$(if $(CROSS),cross/$(CROSS),$(VARIANT))
NATIVE_TEST := $(CURDIR)/build/$(or $(CROSS),$(VARIANT))-test

# The environment in which Python runs this checkout's package on this checkout's library.
IN_TREE = PYTHONPATH=$(CURDIR)/python-ctypes FERRULE_LIBRARY=$(abspath $(NATIVE))/$(LIBRARY)

export FERRULE_MODELS := $(MODELS)
# For the peers and oracles that load ONNX Runtime themselves.
export ORT_DISABLE_TELEMETRY := 1
export PIP_DISABLE_PIP_VERSION_CHECK := 1

# A recipe line that stops, saying how to install them, unless these programs are there: $(call need,cc mvn)
need = @tools/need.sh $(1)

include $(filter-out make/platform.mk,$(sort $(wildcard make/*.mk)))

.PHONY: help clean

help:
	@grep -hE '^[a-z-]+:.*## ' Makefile make/*.mk | sed 's/:.*## /\t/' | sort | expand -t 18

clean: ## Remove everything that was built or downloaded
	rm -rf build dist target fuzz/target jni/*/target jni/spark/*/target
