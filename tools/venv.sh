#!/usr/bin/env bash
# Prints the path of a Python environment that has the given packages, making it first if need be.
# Usage: python=$(tools/venv.sh NAME REQUIREMENT...)/bin/python
# The environment is build/venv/NAME. If GINGHAM_VENV names another, that one is used as it is.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

if [[ -n ${GINGHAM_VENV:-} ]]; then
  echo "$GINGHAM_VENV"
  exit 0
fi

venv=$root/build/venv/${1:?usage: venv.sh NAME REQUIREMENT...}
shift
if [[ ! -f $venv/requirements || $(<"$venv/requirements") != "$*" ]]; then
  "$root/tools/install.sh" python3-venv
  python3 -m venv "$venv" >&2
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2
  echo "$*" >"$venv/requirements"
fi
echo "$venv"
