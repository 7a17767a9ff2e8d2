#!/usr/bin/env bash
# Usage: windows-x86_64.sh FOLDER PIP, with NATIVE, REQUIREMENTS and CC as make/emulators.mk sets them
# Sets up Windows under Wine, with conda-forge's Python and JDK. FOLDER/bin gets `run`, `python` and `java`.
set -euo pipefail

folder=$1 pip=$2 root=$1/root
if ! command -v wine > /dev/null || ! command -v "${CC%% *}" > /dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends wine wine64 gcc-mingw-w64-x86-64-posix
fi
mkdir -p "$folder/bin"
micromamba create --quiet --yes --prefix "$root" --platform win-64 --override-channels --channel conda-forge \
    python=3.12 openjdk=17 vc14_runtime

# Usage: script FILE COMMAND
script() {
    printf '#!/bin/sh\n%s "$@"\n' "$2" > "$1"
    chmod +x "$1"
}
# NumPy needs more of the C runtime than Wine has, so programs prefer the one beside them, which is Microsoft's.
# Wine's services are started apart, because they would keep the first program's output open. Its desktop,
# explorer.exe, would do so too, and is turned off.
script "$folder/bin/run" "export WINEPREFIX=$folder/wine WINEDEBUG=-all LC_ALL=C.UTF-8
export WINEDLLOVERRIDES='ucrtbase,msvcp140,vcruntime140=n,b;mscoree,mshtml,winedbg.exe,explorer.exe='
{ mkdir -p $folder/wine && wineserver -p60 && wine wineboot; } < /dev/null > /dev/null 2>&1
exec wine"
# Under Wine, Python starts only if its output goes to pipes.
script "$folder/bin/python" "exec bash -c 'exec \"\$@\" > >(cat) 2> >(cat >&2)' - $folder/bin/run $root/python.exe"
script "$folder/bin/java" "exec $folder/bin/run $root/Library/lib/jvm/bin/java.exe"

"$folder/bin/run" winecfg -v win10
# Wine cannot answer its queries, and Python does without it.
rm "$root/DLLs/_wmi.pyd"
# Wine lacks this function, and Python does without it too.
echo 'import _winapi; del _winapi.CopyFile2' > "$root/Lib/site-packages/wine.pth"
# Without a display, ONNX Runtime would complain that it cannot look for GPUs.
"$folder/bin/run" reg add 'HKCU\Software\Wine\Direct3D' /v renderer /d no3d /f
system=$folder/wine/drive_c/windows/system32
$CC -Wall -Wextra -Werror -shared tools/emulators/bcryptprimitives.c -ladvapi32 -o "$system/bcryptprimitives.dll"
# As Microsoft's Visual C++ Redistributable would.
cp "$root"/{msvcp140*,vcruntime140*,vcomp140}.dll "$system"

"$pip" install --quiet --no-compile --only-binary=:all: --python-version 3.12 --platform win_amd64 \
    --target "$root/Lib/site-packages" -r "$REQUIREMENTS" colorama tzdata
