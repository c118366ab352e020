#!/usr/bin/env bash
# Builds Gingham and the benchmark networks, and times them beside the peers. Options go to compare.py.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install.sh build python3-dev
venv=$(tools/venv.sh bench torch torchvision transformers onnx onnxruntime openvino)
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check .
"$venv/bin/python" bench/make_models.py build/models >&2
"$venv/bin/python" bench/compare.py build/models/*.onnx "$@"
