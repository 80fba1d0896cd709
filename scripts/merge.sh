#!/bin/sh
# Merges the shards in directory $1 into directory $2.
set -eu
"${POOLBENCH:-bin/poolbench}" report "$1" --out "$2"
[ -z "${GITHUB_STEP_SUMMARY:-}" ] || cat "$2/report.md" >>"$GITHUB_STEP_SUMMARY"
