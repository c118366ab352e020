#!/usr/bin/env bash
# Runs Piper, RapidOCR, Magika and rembg unchanged on gingham.onnxruntime, and holds their results to ONNX Runtime's.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
venv=$("$root/tools/venv.sh" applications piper-tts rapidocr magika rembg onnxruntime huggingface_hub pytest)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cmake --install "$root/build/release" --component python --prefix "$scratch" >/dev/null
PYTHONPATH=$scratch "$venv/bin/python" -B -m pytest -q -rs -p no:cacheprovider "$root/tests/full/applications"
