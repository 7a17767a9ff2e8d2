#!/usr/bin/env bash
# Rust's linker for Windows. cargo-zigbuild would drop rustc's list of exports, and a DLL would then export every symbol.
set -eu

arguments=()
for argument; do
    if [[ $argument == -Wl,*/list.def ]]; then argument=${argument#-Wl,}; fi
    arguments+=("$argument")
done
exec cargo-zigbuild zig cc -- -fno-sanitize=all -target x86_64-windows-gnu "${arguments[@]}"
