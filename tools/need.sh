#!/usr/bin/env bash
# Usage: need.sh PROGRAM...
# Names each program that is missing, with how to install it, and fails if there is one.
set -u

case $(uname -sm) in
    "Linux x86_64" | "Linux aarch64") is_mac=false ;;
    "Darwin arm64") is_mac=true ;;
    *)
        echo "Ferrule builds on Linux (x86_64 or aarch64) and on macOS (arm64), and this is $(uname -sm)." >&2
        echo "The files for Windows come from \`make dist-all\` on Linux." >&2
        exit 1
        ;;
esac

present() {
    case $1 in
        python3) python3 -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' ;;
        # rustup and macOS have launchers for these even where they are not installed.
        cargo | cargo-clippy | rustfmt | cc | c++ | java | javac) "$1" --version ;;
        *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

# Usage: install_command DEBIAN_PACKAGE HOMEBREW_PACKAGE
install_command() {
    if $is_mac; then echo "brew install $2"; else echo "apt install $1"; fi
}

remedy() {
    case $1 in
        python3) echo "Python 3.11 or later, with venv: $(install_command python3-venv python)" ;;
        cargo | rustup) echo "install Rust from https://rustup.rs" ;;
        cargo-clippy | rustfmt) echo "rustup component add ${1#cargo-}" ;;
        cc | c++) if $is_mac; then echo "xcode-select --install"; else echo "apt install build-essential"; fi ;;
        java | javac) echo "JDK 17 or later: $(install_command default-jdk-headless temurin)" ;;
        mvn) install_command maven maven ;;
        *) install_command "$1" "$1" ;;
    esac
}

status=0
for program; do
    if ! present "$program"; then
        echo "Missing $program ($(remedy "$program"))" >&2
        status=1
    fi
done
exit $status
