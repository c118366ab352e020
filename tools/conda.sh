#!/usr/bin/env bash
# Prints the path of an environment that has the given packages of conda-forge, making it first if need be.
# Usage: prefix=$(tools/conda.sh NAME PACKAGE...). The environment is build/conda/NAME.
set -euo pipefail
prefix=$(cd "$(dirname "$0")/.." && pwd)/build/conda/${1:?usage: conda.sh NAME PACKAGE...}
shift

if [[ ! -f $prefix/requirements || $(<"$prefix/requirements") != "$*" ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "micromamba must be on the PATH to install $* from conda-forge; see docs/install.md" >&2
    exit 1
  fi
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$prefix/requirements"
fi
echo "$prefix"
