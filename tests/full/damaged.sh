#!/usr/bin/env bash
# Gives the command cut and changed files of every kind, and whatever inputs the fuzzers have kept.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools/install.sh python3
python3 tests/full/fuzz/damage.py build/release/bin/gingham build/fuzz
