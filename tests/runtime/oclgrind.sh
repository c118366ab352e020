#!/usr/bin/env bash
# Runs some tests under Oclgrind's checks for races and stray accesses. Usage: oclgrind.sh TEST_PROGRAM FILTER
set -euo pipefail
log=$(mktemp)
trap 'rm -f "$log"' EXIT

oclgrind --data-races --uniform-writes --log "$log" "$1" --gtest_brief=1 --gtest_filter="$2"
if [[ -s $log ]]; then
  head -n 40 "$log"
  exit 1
fi
