#!/usr/bin/env bash
# Builds and runs the programs, snippets and command lines of the manual of release 0.1.2 against an install of what
# tools/test.sh has built. Arguments go to pytest.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
release=c1659ff

if ! git -C "$root" cat-file -e "$release^{commit}" 2>/dev/null; then
  echo "SKIPPED: this checkout lacks the commit $release, whose manual is tested. \`git fetch --unshallow\` gets it."
  exit 77
fi

venv=$("$root/tools/venv.sh" frameworks pytest onnx keras tensorflow-cpu torch transformers diffusers pillow)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/release"
git -C "$root" archive "$release" README.md docs examples | tar -x -C "$scratch/release"
cmake --install "$root/build/release" --prefix "$scratch/prefix" >/dev/null
cmake --install "$root/build/release" --component python --prefix "$scratch/site" >/dev/null
library=$(dirname "$(find "$scratch/prefix" -name libgingham.so)")

export RELEASE=$scratch/release PATH=$scratch/prefix/bin:$venv/bin:$PATH PYTHONPATH=$scratch/site \
  CMAKE_PREFIX_PATH=$scratch/prefix PKG_CONFIG_PATH=$library/pkgconfig XDG_CONFIG_HOME=$scratch/config
python -B -m pytest -q -p no:cacheprovider --disable-warnings --basetemp "$scratch/tests" \
  "$root/tests/full/released_manual" "$@"
