# The platform that is built for, and the names of its files.
# It is this machine's, unless CROSS names one: `make native CROSS=windows-x86_64`.

PLATFORMS := linux-x86_64 linux-aarch64 windows-x86_64 macos-aarch64
HOST_PLATFORM := $(shell uname -sm | tr 'A-Z ' 'a-z-' | sed 's/darwin/macos/; s/arm64/aarch64/')
PLATFORM := $(or $(CROSS),$(HOST_PLATFORM))
SYSTEM := $(firstword $(subst -, ,$(PLATFORM)))

RUST_TARGET.linux-x86_64 := x86_64-unknown-linux-gnu
RUST_TARGET.linux-aarch64 := aarch64-unknown-linux-gnu
RUST_TARGET.windows-x86_64 := x86_64-pc-windows-gnullvm
RUST_TARGET.macos-aarch64 := aarch64-apple-darwin
RUST_TARGET := $(RUST_TARGET.$(PLATFORM))

# The oldest systems that ONNX Runtime's own builds run on.
GLIBC_FLOOR := 2.28
export MACOSX_DEPLOYMENT_TARGET := 14.0

# $(call library,ferrule) and $(call program,ferrule) are file names. SONAME is the one that programs ask the loader for.
ifeq ($(SYSTEM),windows)
library = $(addsuffix .dll,$(1))
program = $(addsuffix .exe,$(1))
SONAME := ferrule.dll
else ifeq ($(SYSTEM),macos)
library = $(patsubst %,lib%.dylib,$(1))
program = $(1)
SONAME := libferrule.1.dylib
else
library = $(patsubst %,lib%.so,$(1))
program = $(1)
SONAME := libferrule.so.1
endif
LIBRARY := $(call library,ferrule)
