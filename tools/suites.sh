#!/usr/bin/env bash
# Runs the slow suites of tests/full, two at a time, on what tools/test.sh has built. It prints each one's result and
# time, and keeps its output in build/logs. Usage: suites.sh [NAME...], by default all of them.
set -euo pipefail
cd "$(dirname "$0")/.."

# The longest come first, so that no core idles at the end. Suites that share a folder are joined by a plus, and run
# in turn: damaged reads the inputs that the fuzzers of sanitizers write.
turns=("$@")
if (($# == 0)); then
  turns=(damaged+sanitizers onnx keras drivers random kernels threads vendors packages endurance python)
  for script in tests/full/*.sh; do
    name=$(basename "$script" .sh)
    [[ " ${turns[*]//+/ } " == *" $name "* ]] || turns+=("$name")
  done
  # What one suite would otherwise install while another uses it: compilers, a driver, the frameworks.
  tools/install.sh clang-19 libclang-rt-19-dev llvm-19 clang-15 rocm-device-libs libclc-15 intel-opencl-icd
  tools/venv.sh frameworks torch torchvision transformers diffusers timm onnx onnxscript onnxruntime keras tf-keras \
    tensorflow-cpu scipy h5py pillow pytest >/dev/null
fi

# shellcheck disable=SC2317 # xargs calls it.
run_turn() {
  local name start result status=0
  for name in ${1//+/ }; do
    start=$SECONDS result=passed
    # A suite that cannot run in this checkout exits with 77, as in Automake.
    "tests/full/$name.sh" >"build/logs/$name.log" 2>&1 </dev/null ||
      if (($? == 77)); then result=SKIPPED; else result=FAILED status=1; fi
    printf '%-16s %s in %5d s\n' "$name" "$result" $((SECONDS - start)) | tee -a build/logs/summary
    [[ $result == passed ]] || tail -n 20 "build/logs/$name.log" | sed "s/^/  $name: /"
  done
  return "$status"
}
export -f run_turn

mkdir -p build/logs
: >build/logs/summary
status=0
# shellcheck disable=SC2016 # The inner shell expands it.
printf '%s\n' "${turns[@]}" | xargs -n 1 -P "${GINGHAM_SUITES_AT_ONCE:-2}" bash -c 'run_turn "$0"' || status=1
echo "== The slow suites took $SECONDS s, and their logs are in build/logs"
sort build/logs/summary
exit $status
