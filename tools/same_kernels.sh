#!/usr/bin/env bash
# Shows that a refactoring has left the generated kernels as they were. It compiles each model for a CPU and for two
# GPU families with both commands, needs no device, and lists the kernels that differ.
# Usage: same_kernels.sh OLD [MODEL...]. OLD is a commit, which is then built, or the path of a `gingham` command.
# The default models are those that bench/make_models.py has put into build/models.
set -euo pipefail
(($#)) || {
  echo "usage: tools/same_kernels.sh COMMIT|COMMAND [MODEL...]" >&2
  exit 2
}
root=$(realpath "$(dirname "$0")/..")
old=$1 new=$root/build/release/bin/gingham
shift
(($#)) || set -- "$root"/build/models/*.onnx

if [[ ! -f $old ]]; then
  source=$root/build/commits/$(git -C "$root" rev-parse --short "$old^{commit}")
  mkdir -p "$source"
  git -C "$root" archive "$old" | tar -x -C "$source"
  (cd "$source" && cmake --preset release >/dev/null && cmake --build --preset release --target gingham_command)
  old=$source/build/release/bin/gingham
fi

out=$root/build/same-kernels
rm -rf "$out"
status=0
for model; do
  for target in "cpu-avx2 opencl fp32" "amd-rdna2 vulkan fp32" "nvidia-ampere opencl fp16"; do
    read -r family api precision <<<"$target"
    folder=$out/$(basename "$model")/$family
    arguments=(compile "$model" -q --target "$family" --device "$api" --precision "$precision" --emit)
    "$old" "${arguments[@]}" "$folder/old" >/dev/null
    "$new" "${arguments[@]}" "$folder/new" >/dev/null
    if diff -rq --exclude '*.txt' "$folder/old" "$folder/new"; then
      echo "$(basename "$model"), $family: the same $(find "$folder/new" -name 'kernel-*' | wc -l) kernels"
    else
      status=1
    fi
  done
done
exit $status
