#!/usr/bin/env bash
# Many more random graphs on both APIs, and the GPU schedules under Oclgrind's checks for races and stray accesses.
set -euo pipefail
tests=$(dirname "$0")/../../build/release/bin/runtime_tests

GINGHAM_RANDOM_CASES=25 "$tests" --gtest_brief=1 --gtest_filter='*Random*'
# Oclgrind 21 lacks an intrinsic that its own compiler makes of integer division.
"$(dirname "$0")/../runtime/oclgrind.sh" "$tests" '*/OpenClGpu:*/OpenCl_*:-*IntegersWrap*'
