#!/usr/bin/env bash
# A failure at every call to a device, and memory after 100,000 runs, 1,000 shapes and 200 sessions.
set -euo pipefail
bin=$(dirname "$0")/../../build/release/bin
export GINGHAM_LONG_TESTS=1

"$bin/runtime_tests" --gtest_brief=1 --gtest_filter='On*Faults.*'
"$bin/api_tests" --gtest_brief=1 --gtest_filter='LongRun.*'
