#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the quick tests. --full adds each suite in tests/full.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ $* != "" && $* != --full ]]; then
  echo "usage: tools/test.sh [--full]" >&2
  exit 2
fi

if [[ $* == --full ]]; then
  # Say at once what is missing, not an hour later.
  tools/conda.sh --check
  if [[ ! -d ${GINGHAM_TEST_MODELS:-} ]]; then
    echo "GINGHAM_TEST_MODELS must name the folder of published models; docs/install.md says where to get them." >&2
    exit 1
  fi
  # Several suites build the same sources in other folders. ccache keeps its own cache and settings below.
  tools/install.sh ccache
  CCACHE_DIR=$(ccache --get-config cache_dir)
  settings=${CCACHE_CONFIGPATH:-${XDG_CONFIG_HOME:-$HOME/.config}/ccache/ccache.conf}
  [[ ! -f $settings ]] || export CCACHE_CONFIGPATH=$settings
  export CCACHE_DIR CCACHE_BASEDIR=$PWD CMAKE_CXX_COMPILER_LAUNCHER=ccache
fi

tools/install.sh build test
venv=$(tools/venv.sh test nanobind numpy pytest)
cmake --preset release -DGINGHAM_PYTHON=ON "-DPython_EXECUTABLE=$venv/bin/python" \
  ${CMAKE_CXX_COMPILER_LAUNCHER:+"-DCMAKE_CXX_COMPILER_LAUNCHER=$CMAKE_CXX_COMPILER_LAUNCHER"}
cmake --build --preset release

# The tests neither read nor change the user's settings and caches.
unset GINGHAM_DEVICE
export XDG_CONFIG_HOME=$PWD/build/release/test-home/config XDG_CACHE_HOME=$PWD/build/release/test-home/cache
[[ -n ${GINGHAM_TEST_MODELS:-} ]] || echo "GINGHAM_TEST_MODELS is not set, so the tests of published models are skipped."

failed=()
ctest --test-dir build/release --output-on-failure --parallel "$(nproc)" || failed+=("the quick tests")
if [[ $* == --full ]]; then
  echo "== The build and the quick tests took $SECONDS s"
  tools/suites.sh || failed+=("the slow suites")
fi

if ((${#failed[@]})); then
  printf 'FAILED: %s\n' "${failed[@]}" >&2
  exit 1
fi
