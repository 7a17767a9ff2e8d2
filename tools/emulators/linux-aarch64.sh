#!/usr/bin/env bash
# Usage: linux-aarch64.sh FOLDER PIP, with NATIVE, REQUIREMENTS and CC as make/emulators.mk sets them
# Sets up Linux on Arm under QEMU, from Debian's packages, without being root. FOLDER/bin gets `run`, `python` and `java`.
set -euo pipefail

folder=$1 pip=$2 root=$1/root
mkdir -p "$folder"/{bin,apt/lists/partial,apt/archives/partial} "$root/proc"
cd "$folder"

# Apt with a state of its own, in which nothing is installed.
touch apt/status
apt() {
    apt-get -qq -o Dir::State="$folder/apt" -o Dir::State::status="$folder/apt/status" -o Dir::Cache="$folder/apt" \
        -o APT::Architecture=arm64 -o APT::Architectures=arm64,amd64 -o APT::Sandbox::User="$(id -un)" "$@"
}
apt update
apt download qemu-user-static:amd64
dpkg --fsys-tarfile qemu-user-static_*.deb | tar -x --strip-components=3 ./usr/bin/qemu-aarch64-static
apt install --yes --download-only --no-install-recommends python3 default-jdk-headless libstdc++6 libgomp1 libc-bin
for package in apt/archives/*.deb; do dpkg --extract "$package" "$root"; done
rm -rf apt ./*.deb
find "$root" -type l -lname '/*' | while read -r link; do ln -sfn "$root$(readlink "$link")" "$link"; done

# ONNX Runtime reads this file, and QEMU would show it the host's. These are two Neoverse N1 cores.
for core in 0 1; do
    printf '%s\t: %s\n' processor $core Features "fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm asimddp" \
        "CPU implementer" 0x41 "CPU architecture" 8 "CPU variant" 0x3 "CPU part" 0xd0c "CPU revision" 1
    echo
done > "$root/proc/cpuinfo"

# Usage: script FILE COMMAND
script() {
    printf '#!/bin/sh\n%s "$@"\n' "$2" > "$1"
    chmod +x "$1"
}
# The kernel cannot start an Arm program, so each one that the tests start is a script that runs it under QEMU.
script bin/run "exec $folder/qemu-aarch64-static -cpu neoverse-n1 -L $root"
worker="export FERRULE_WORKER=\${FERRULE_WORKER:-$folder/bin/ferrule-worker};"
script bin/ferrule-worker "exec $folder/bin/run $NATIVE/ferrule-worker"
sed -i "2i $worker" bin/run

python=$(realpath "$root/usr/bin/python3")
mv "$python" "$python.arm"
script "$python" "exec $folder/bin/run -0 $python $python.arm"
script bin/python "exec $python"

java=$(realpath "$root/usr/lib/jvm/default-java/bin/java")
mv "$java" "$java.arm"
# By default Java starts other programs through an Arm program of its own.
script "$java" "exec $folder/bin/run $java.arm -Djdk.lang.Process.launchMechanism=FORK"
script bin/java "exec $java"

"$pip" install --quiet --no-compile --only-binary=:all: --python-version "${python##*python}" \
    --platform=manylinux{_2_28,_2_27,_2_26,_2_24,2014}_aarch64 --target "$root/usr/lib/python3/dist-packages" -r "$REQUIREMENTS"
