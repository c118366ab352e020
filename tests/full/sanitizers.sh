#!/usr/bin/env bash
# Under AddressSanitizer and UndefinedBehaviorSanitizer: the quick tests, and then each libFuzzer target for
# GINGHAM_FUZZ_SECONDS (60). Inputs are kept in build/fuzz, and those that fail in build/fuzz/findings.
# Usage: sanitizers.sh [tests] [TARGET...] to run only those.
set -euo pipefail
cd "$(dirname "$0")/../.."
(($#)) || set -- tests tile npy settings onnx keras lambda gingham

tools/install.sh build test clang-19 libclang-rt-19-dev llvm-19
cmake --preset asan >/dev/null
cmake --build --preset asan
export UBSAN_OPTIONS=print_stacktrace=1
fuzz=build/fuzz

# The test of the installation is left out: it links the library into programs that have no sanitizer.
# Of the OpenCL drivers only PoCL is loaded: Intel's uses RTLD_DEEPBIND, which the sanitizers refuse.
quick_tests() {
  local home=$PWD/build/asan/test-home
  env -u GINGHAM_DEVICE OCL_ICD_VENDORS=pocl.icd "XDG_CONFIG_HOME=$home/config" "XDG_CACHE_HOME=$home/cache" \
    "LSAN_OPTIONS=suppressions=$PWD/tests/full/fuzz/driver-leaks.txt:print_suppressions=0" \
    ctest --test-dir build/asan --exclude-regex '^install$' --output-on-failure --parallel "$(nproc)"
}

make_seeds() {
  local python
  python=$(tools/venv.sh frameworks onnx onnxruntime pillow h5py)/bin/python
  for family in node runtime; do
    ORT_DISABLE_TELEMETRY=1 "$python" -B "tests/full/onnx/make_${family}_cases.py" "$fuzz/cases"
  done
  "$python" tests/full/fuzz/make_seeds.py "$fuzz" "$fuzz"/cases/*
  # The models that the other targets build are the seeds for .gingham files.
  GINGHAM_FUZZ_SEEDS=$fuzz/gingham build/asan/bin/fuzz_keras -runs=0 "$fuzz/keras"
  GINGHAM_FUZZ_SEEDS=$fuzz/gingham build/asan/bin/fuzz_lambda -runs=0 "$fuzz/lambda"
  GINGHAM_FUZZ_SEEDS=$fuzz/gingham build/asan/bin/fuzz_tile -runs=0 "$fuzz/tile"
  GINGHAM_FUZZ_SEEDS=$fuzz/gingham build/asan/bin/fuzz_onnx "$fuzz"/onnx/seed-?
  mkdir -p "$fuzz/findings"
}

status=0
for part in "$@"; do
  if [[ $part == tests ]]; then
    quick_tests || status=1
    continue
  fi
  [[ -d $fuzz/findings ]] || make_seeds
  "build/asan/bin/fuzz_$part" "$fuzz/$part" "-max_total_time=${GINGHAM_FUZZ_SECONDS:-60}" -max_len=8192 -timeout=60 \
    -rss_limit_mb=4096 -verbosity=0 -print_final_stats=1 "-artifact_prefix=$fuzz/findings/$part-" || status=1
done
exit $status
