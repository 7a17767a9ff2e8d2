#!/usr/bin/env bash
# Usage: place.sh FOLDER FILE...
# Copies files into a folder by rename, so that a program that has one of them mapped goes on running.
set -eu

folder=$1
shift
mkdir -p "$folder"
for file; do
    target=$folder/${file##*/}
    if ! cmp -s "$file" "$target"; then
        cp "$file" "$target.$$"
        mv -f "$target.$$" "$target"
    fi
done
