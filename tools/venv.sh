#!/usr/bin/env bash
# Prints the path of the Python environment build/venv/NAME, after adding those of the given packages that it lacks,
# in the versions of tools/versions.txt. If GINGHAM_VENV names another environment, that one is used as it is.
# Usage: python=$(tools/venv.sh NAME PACKAGE...)/bin/python
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

if [[ -n ${GINGHAM_VENV:-} ]]; then
  echo "$GINGHAM_VENV"
  exit 0
fi

venv=$root/build/venv/${1:?usage: venv.sh NAME PACKAGE...}
shift
mkdir -p "$root/build/venv"
exec 9>"$venv.lock"
flock 9
if [[ ! -x $venv/bin/pip ]]; then
  "$root/tools/install.sh" python3-venv
  python3 -m venv "$venv" >&2
fi
# pip takes seconds to find that it has nothing to do, so what it has installed in these versions is listed.
installed=$venv/installed-$(cksum <"$root/tools/versions.txt" | cut -d ' ' -f 1)
[[ -f $installed ]] || { rm -f "$venv"/installed-* && touch "$installed"; }
for package; do
  grep -qxF -- "$package" "$installed" && continue
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --constraint "$root/tools/versions.txt" "$@" >&2
  printf '%s\n' "$@" >>"$installed"
done
echo "$venv"
