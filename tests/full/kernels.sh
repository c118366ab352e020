#!/usr/bin/env bash
# The GPU schedules under Oclgrind's checks for races and stray accesses.
set -euo pipefail
tests=$(dirname "$0")/../../build/release/bin/runtime_tests

# Oclgrind 21 lacks an intrinsic that its own compiler makes of integer division.
"$(dirname "$0")/../runtime/oclgrind.sh" "$tests" '*/OpenClGpu:*/OpenCl_*:-*IntegersWrap*:*RandomCases*:*Faults*'
