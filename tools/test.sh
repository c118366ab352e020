#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the quick tests. --full adds each suite in tests/full.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ $* != "" && $* != --full ]]; then
  echo "usage: tools/test.sh [--full]" >&2
  exit 2
fi

tools/install.sh build test
venv=$(tools/venv.sh test nanobind numpy pytest)
cmake --preset release -DGINGHAM_PYTHON=ON "-DPython_EXECUTABLE=$venv/bin/python"
cmake --build --preset release

# The tests neither read nor change the user's settings and caches.
unset GINGHAM_DEVICE
export XDG_CONFIG_HOME=$PWD/build/release/test-home/config XDG_CACHE_HOME=$PWD/build/release/test-home/cache
[[ -n ${GINGHAM_TEST_MODELS:-} ]] || echo "GINGHAM_TEST_MODELS is not set, so the tests of published models are skipped."

failed=()
ctest --test-dir build/release --output-on-failure --parallel "$(nproc)" || failed+=("the quick tests")
if [[ $* == --full ]]; then
  for suite in tests/full/*.sh; do
    echo "== $suite"
    "$suite" || failed+=("$suite")
  done
fi

if ((${#failed[@]})); then
  printf 'FAILED: %s\n' "${failed[@]}" >&2
  exit 1
fi
