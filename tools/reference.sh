#!/usr/bin/env bash
# Builds the API reference in build/reference: C++ and C from the public headers with Doxygen, and Python from the
# package's docstrings with pdoc. Any warning is an error.
set -euo pipefail
cd "$(dirname "$0")/.."
out=$PWD/build/reference

# pdoc imports the package, so the package must be built, for the same Python as in tools/test.sh.
tools/install.sh build python doxygen
venv=$(tools/venv.sh test nanobind numpy pdoc)
cmake --preset release -DGINGHAM_PYTHON=ON "-DPython_EXECUTABLE=$venv/bin/python" >/dev/null
cmake --build --preset release --target gingham_python gingham_command >&2
site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
cmake --install build/release --component python --prefix "$site" >/dev/null

rm -rf "$out"
mkdir -p "$out"
GINGHAM_VERSION=$(build/release/bin/gingham --version) doxygen tools/Doxyfile
PYTHONPATH=$site "$venv/bin/python" -B -W error::UserWarning -m pdoc --no-show-source -o "$out/python" gingham
echo "C++ and C: $out/cpp/index.html"
echo "Python:    $out/python/index.html"
