#!/usr/bin/env bash
# Usage: need.sh PROGRAM...
# Names each program that is missing, with how to install it, and fails if there is one.
set -u

if [[ $(uname -sm) != "Linux x86_64" ]]; then
    echo "Ferrule supports Linux x86_64, and this is $(uname -sm)." >&2
    exit 1
fi

present() {
    case $1 in
        python3) python3 -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' ;;
        # rustup has a launcher for these even where they are not installed.
        cargo | cargo-clippy | rustfmt) "$1" --version ;;
        *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

remedy() {
    case $1 in
        python3) echo "Python 3.11 or later, with venv: apt install python3-venv" ;;
        cargo) echo "install Rust from https://rustup.rs" ;;
        cargo-clippy | rustfmt) echo "rustup component add ${1#cargo-}" ;;
        cc | c++) echo "apt install build-essential" ;;
        java | javac) echo "JDK 17 or later: apt install default-jdk-headless" ;;
        mvn) echo "apt install maven" ;;
        *) echo "apt install $1" ;;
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
