#!/usr/bin/env bash
# Usage: lay_out.sh PREFIX NATIVE_FOLDER SONAME VERSION
# Lays out the headers, the library and the command under a prefix.
set -eu

prefix=$1 native=$2 soname=$3 version=$4
place() { tools/place.sh "$prefix/$1" "${@:2}"; }
fill_in() {
    mkdir -p "$prefix/$1"
    sed "s/@VERSION@/$version/; s/@SONAME@/$soname/" "tools/package/$2.in" > "$prefix/$1/$2"
}

# The runtime and the worker go beside the library, and Windows looks for a DLL where it looks for programs.
if [[ $soname == *.dll ]]; then
    library_folder=bin
    place bin "$native/ferrule.dll" "$native/ferrule.exe"
    place lib "$native/ferrule.lib"
else
    library_folder=lib
    library=${soname/.1/}
    place bin "$native/ferrule"
    mkdir -p "$prefix/lib"
    install "$native/$library" "$prefix/lib/$soname"
    ln -sf "$soname" "$prefix/lib/$library"
fi
place $library_folder "$native"/ferrule-worker* "$native"/*onnxruntime_ferrule.* "$native"/*.txt
# ONNX Runtime fixes this file's name, so one that is there may belong to an installation of it. macOS has none.
for file in "$native"/*onnxruntime_providers_shared.*; do
    if [[ -e $file && ! -e $prefix/$library_folder/${file##*/} ]]; then place $library_folder "$file"; fi
done

place include include/ferrule.h include/ferrule.hpp
place include/ferrule include/ferrule/*.hpp
place share/doc/ferrule LICENSE-MIT LICENSE-APACHE
fill_in lib/pkgconfig ferrule.pc
fill_in lib/cmake/ferrule ferrule-config.cmake
fill_in lib/cmake/ferrule ferrule-config-version.cmake
