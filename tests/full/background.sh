#!/usr/bin/env bash
# Builds the background-removal example against an installed Gingham, and holds its masks to PyTorch's.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
venv=$("$root/tools/venv.sh" frameworks onnx torch pillow)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cmake --install "$root/build/release" --prefix prefix >/dev/null
cmake -S "$root/examples" -B built -G Ninja "-DCMAKE_PREFIX_PATH=$PWD/prefix" >/dev/null
cmake --build built --target remove_background
"$venv/bin/python" -B "$root/tests/full/background/check_example.py" built/remove_background
