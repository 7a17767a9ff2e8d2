#!/usr/bin/env bash
# Usage: both.sh COMMAND COMMAND
# Runs two shell commands side by side, and fails if either does. The second's output comes after the first's.
set -u

log=$(mktemp)
trap 'rm -f "$log"' EXIT
# The commands run as a pipeline, because a background job would not get Ctrl-C.
bash -c "$2" >"$log" 2>&1 </dev/null | bash -c "$1" </dev/null
statuses=("${PIPESTATUS[@]}")
cat "$log"
if ((statuses[0])); then echo "Failed: $2" >&2; fi
if ((statuses[1])); then echo "Failed: $1" >&2; fi
((statuses[0] == 0 && statuses[1] == 0))
