#!/usr/bin/env bash
# Checks the ONNX importer on both APIs: against the ONNX project's node tests, against ONNX Runtime, and on
# published models against their own frameworks. The cases are kept in build/onnx-cases, or in GINGHAM_ONNX_CASES.
set -euo pipefail
export ORT_DISABLE_TELEMETRY=1
cd "$(dirname "$0")/../.."
: "${GINGHAM_TEST_MODELS:?must name the folder of published models; docs/install.md says where to get them}"
cases=${GINGHAM_ONNX_CASES:-build/onnx-cases}
export PYTHONDONTWRITEBYTECODE=1

# Usage: generate FAMILY PACKAGE...
generate() {
  local family=$1 script=tests/full/onnx/make_$1_cases.py
  shift
  [[ $cases/$family.done -nt $script ]] && return
  "$(tools/venv.sh frameworks "$@")/bin/python" "$script" "$cases/$family"
  touch "$cases/$family.done"
}
generate node onnx pillow
generate runtime onnx onnxruntime
generate published onnx onnxscript torch timm transformers

models=("$cases"/published/* "$GINGHAM_TEST_MODELS/silero-vad")

status=0
for api in opencl vulkan; do
  build/release/bin/onnx_cases "$api" 98 "$cases"/node/* || status=1
  build/release/bin/onnx_cases "$api" 100 "$cases"/runtime/* "${models[@]}" || status=1
done
exit $status
