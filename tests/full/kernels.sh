#!/usr/bin/env bash
# Many more random graphs on both APIs, and the GPU schedules under Oclgrind's checks for races and stray accesses.
set -euo pipefail
tests=$(dirname "$0")/../../build/release/bin/runtime_tests
log=$(mktemp)
trap 'rm -f "$log"' EXIT

GINGHAM_RANDOM_CASES=25 "$tests" --gtest_brief=1 --gtest_filter='*Random*'
# Oclgrind 21 lacks an intrinsic that its own compiler makes of integer division.
oclgrind --data-races --uniform-writes --log "$log" "$tests" --gtest_brief=1 --gtest_filter='*/OpenClGpu:-*IntegersWrap*'
if [[ -s $log ]]; then
  head -n 40 "$log"
  exit 1
fi
