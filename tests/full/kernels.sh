#!/usr/bin/env bash
# The GPU schedules under Oclgrind's checks for races and stray accesses.
set -euo pipefail
tests=$(dirname "$0")/../../build/release/bin/runtime_tests

oclgrind=$(dirname "$0")/../runtime/oclgrind.sh

# Oclgrind 21 lacks, or gets wrong, some of the instructions that its own optimiser makes of these tests' kernels.
unoptimised='*IntegersWrap*/OpenClGpu:*SelectsAmong*/OpenClGpu:*SortsAndScans*/OpenClGpu:*Float64IsExact*/OpenClGpu'
"$oclgrind" "$tests" "*/OpenClGpu:*/OpenCl_*:-$unoptimised:*RandomCases*:*Faults*"
OCLGRIND_BUILD_OPTIONS=-cl-opt-disable "$oclgrind" "$tests" "$unoptimised"
