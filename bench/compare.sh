#!/usr/bin/env bash
# Builds Gingham and the benchmark networks, and times them beside the peers. Options go to compare.py or, after --gpu, to
# gpu_models.py.
set -euo pipefail
cd "$(dirname "$0")/.."

script=compare.py
[[ ${1:-} != --gpu ]] || { script=gpu_models.py && shift; }

tools/install.sh build python time
venv=$(tools/venv.sh frameworks torch torchvision transformers onnx onnxruntime openvino matplotlib nanobind)
cmake --preset release -DGINGHAM_PYTHON=ON "-DPython_EXECUTABLE=$venv/bin/python" >/dev/null
cmake --build --preset release --target gingham_command gingham_python >&2
cmake --install build/release --component python --prefix build/site >/dev/null
PYTHONPATH=$PWD/build/site "$venv/bin/python" "bench/$script" "$@"
