#!/usr/bin/env bash
# Holds the Stable Diffusion examples to diffusers on a small pipeline. It takes the Python package that tools/test.sh built.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
venv=$("$root/tools/venv.sh" frameworks pytest onnx torch transformers diffusers)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cmake --install "$root/build/release" --component python --prefix "$scratch" >/dev/null
PYTHONPATH=$scratch${PYTHONPATH:+:$PYTHONPATH} "$venv/bin/python" -B -m pytest -q -p no:cacheprovider --disable-warnings \
  "$root/tests/full/diffusion" "$@"
