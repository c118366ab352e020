#!/usr/bin/env bash
# Prints the path of an environment that has the given packages of conda-forge, making it first if need be.
# Usage: prefix=$(tools/conda.sh NAME PACKAGE...). The environment is build/conda/NAME.
# conda.sh --check only fails if no environment could be made.
set -euo pipefail

check() {
  command -v micromamba >/dev/null && return
  echo "micromamba must be on the PATH, to install packages from conda-forge. It is a single program: download it" >&2
  echo "from https://github.com/mamba-org/micromamba-releases, and put it in a folder such as /usr/local/bin." >&2
  exit 1
}

if [[ ${1:?usage: conda.sh NAME PACKAGE...} == --check ]]; then
  check
  exit 0
fi
environments=$(cd "$(dirname "$0")/.." && pwd)/build/conda
prefix=$environments/$1
shift

mkdir -p "$environments"
exec 9>"$environments/lock"
flock 9
if [[ ! -f $prefix/requirements || $(<"$prefix/requirements") != "$*" ]]; then
  check
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$prefix/requirements"
fi
echo "$prefix"
