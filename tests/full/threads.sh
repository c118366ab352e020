#!/usr/bin/env bash
# Eight threads on one Session, and on one Model, under ThreadSanitizer.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools/install.sh build clang-19 libclang-rt-19-dev llvm-19
cmake --preset tsan >/dev/null
cmake --build --preset tsan
# Intel's driver, which vendors.sh installs, loads libraries in a way that sanitizers refuse.
export OCL_ICD_VENDORS=pocl.icd
# The drivers are not instrumented, so it cannot see how their threads wait for each other.
TSAN_OPTIONS=ignore_noninstrumented_modules=1:halt_on_error=1 build/tsan/bin/threads_tests --gtest_brief=1
