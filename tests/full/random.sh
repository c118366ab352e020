#!/usr/bin/env bash
# Random cases against the reference evaluator, each on both APIs, at about a second a case.
# Usage: random.sh [FIRST_SEED [COUNT]], by default 500 from 0. A batch has a process and caches of its own, and
# batches take CPU and GPU schedules in turn.
set -euo pipefail
tests=$(dirname "$0")/../../build/release/bin/runtime_tests
first=${1:-0} end=$((${1:-0} + ${2:-500})) batch=50
XDG_CACHE_HOME=$(mktemp -d)
export XDG_CACHE_HOME
trap 'rm -rf "$XDG_CACHE_HOME"' EXIT

GINGHAM_RANDOM_SEED=$first GINGHAM_RANDOM_CASES=$((end - first)) "$tests" --gtest_brief=1 --gtest_filter='Pieces.*'
kinds=(Cpu Gpu)
status=0
for ((seed = first; seed < end; seed += batch)); do
  echo "from seed $seed"
  GINGHAM_RANDOM_SEED=$seed GINGHAM_RANDOM_CASES=$((end - seed < batch ? end - seed : batch)) \
    "$tests" --gtest_brief=1 --gtest_filter="*RandomCases/*${kinds[seed / batch % 2]}" || status=1
  rm -rf "${XDG_CACHE_HOME:?}"/*
done
exit $status
