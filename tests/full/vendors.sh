#!/usr/bin/env bash
# Builds every kernel of ResNet-50, MobileNetV2 and BERT with AMD's two compilers, NVIDIA's and Intel's, and fails
# on a spill. Options go to vendors/build_kernels.py.
set -euo pipefail
cd "$(dirname "$0")/../.."
export PYTHONDONTWRITEBYTECODE=1

tools/install.sh clang-15 rocm-device-libs libclc-15 intel-opencl-icd
if ! command -v ptxas >/dev/null; then
  PATH=$PATH:$(tools/conda.sh ptxas cuda-nvcc-tools)/bin
fi
python=$(tools/venv.sh frameworks torch torchvision transformers onnx)/bin/python
"$python" bench/make_models.py build/models resnet50 mobilenet_v2 bert_base
cmake --build --preset release --target gingham_command radv_statistics >&2
"$python" tests/full/vendors/build_kernels.py build/models/{resnet50,mobilenet_v2,bert_base}.onnx "$@"
