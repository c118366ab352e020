#!/usr/bin/env bash
# Tests and times Gingham on this machine's best device of each API, offline and within 8 minutes, and writes a
# report to attach to a bug. Usage: run.sh [REPORT], by default gingham-report.txt. PYTHON names the Python whose
# PyTorch is timed too.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
report=${1:-gingham-report.txt}
: >"$report" || exit 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_CONFIG_HOME=$scratch/config XDG_CACHE_HOME=$scratch/cache GINGHAM_VALIDATE=0
unset GINGHAM_DEVICE
problems=()

# Usage: step TITLE END COMMAND... The command is stopped END seconds after this script started, so a step inherits
# the time that earlier ones left.
step() {
  local title=$1 left=$(($2 - SECONDS))
  shift 2
  echo -e "\n== $title (at $SECONDS s)" >&2
  timeout --kill-after=2 "$((left > 1 ? left : 1))" "$@"
  case $? in
    0) ;;
    124 | 137) problems+=("$title ran out of time") ;;
    *) problems+=("$title failed") ;;
  esac
}

# Milliseconds, a row for each case. The last column is PyTorch's time over Gingham's best.
tabulate() {
  awk -F '\t' -v cases="$*" '
    NF == 3 { time[$1, $2] = $3 }
    END {
      count = split(cases, name, " "); split("opencl vulkan clblast pytorch", who, " ")
      printf "%-24s%11s%11s%11s%11s%9s\n", "", who[1], who[2], who[3], who[4], "speed"
      for (i = 1; i <= count; i++) {
        printf "%-24s", name[i]; best = 0
        for (j = 1; j <= 4; j++) {
          t = time[name[i], who[j]]; printf "%11s", t == "" ? "-" : t
          if (j <= 2 && t > 0 && (best == 0 || t < best)) best = t
        }
        printf "%9s\n", (best > 0 && t > 0 ? sprintf("%.2f", t / best) : "-")
      }
    }' "$scratch/times"
}

main() {
  echo "Gingham $(<"$here/VERSION") on $(uname -srm), $(date -u +%F)"
  step "The self-test" 60 "$here/bin/gingham" devices
  local api id devices=() gpus=()
  for api in opencl vulkan; do
    timeout 5 "$here/bin/gingham" devices --device "$api" >"$scratch/list" 2>/dev/null
    id=$(awk -v api="$api" '$1 == "*" && index($2, api) == 1 { print $2 }' "$scratch/list")
    [[ -n $id ]] || echo "No device of $api can be used, so it is skipped."
    [[ -n $id ]] && devices+=("$id")
    [[ -n $id ]] && awk '/^[^ *]/ { card = $0 } $1 == "*" { exit card == "CPU" }' "$scratch/list" && gpus+=("$id")
  done
  local peer=cuda cases=(gemm:4096 gemm16:4096 convolution:16:28:128 attention:8:512)
  cases+=(resnet50{,/fp16}:{1,16}:224 bert{,/fp16}:{1,16}:128:12)
  if ((${#gpus[@]})); then
    devices=("${gpus[@]}")
  else
    echo "There is no GPU, so the cases are small, and their times say nothing of GPUs."
    peer=cpu cases=(gemm:256 gemm16:256 convolution:1:14:32 attention:1:32 resnet50:1:32 bert/fp16:1:16:1)
  fi
  ((${#devices[@]})) || problems+=("no device can be used")

  local end=70
  for id in "${devices[@]}"; do
    [[ $id == opencl* ]] && api=OpenCl || api=Vulkan
    step "The tests on $id" $((end += 90)) env "GINGHAM_TEST_DEVICES=$id" "$here/bin/runtime_tests" --gtest_brief=1 \
      "--gtest_filter=*/${api}Gpu"
  done
  touch "$scratch/times"
  for id in "${devices[@]}"; do
    step "The benchmarks on $id" $((end += 80)) "$here/bin/gpu_bench" "$id" "${cases[@]}" >>"$scratch/times"
  done
  if timeout 20 "${PYTHON:-python3}" -c 'import torch' 2>/dev/null; then
    step PyTorch 475 "${PYTHON:-python3}" "$here/pytorch.py" "$peer" "${cases[@]}" >>"$scratch/times"
  else
    echo "PyTorch is skipped, since ${PYTHON:-python3} cannot import it."
  fi

  echo -e "\n== Milliseconds, and Gingham's speed as a multiple of PyTorch's"
  tabulate "${cases[@]}"
  echo -e "\nDone after $SECONDS s, with ${#problems[@]} problems."
  ((${#problems[@]} == 0)) || { printf '  %s\n' "${problems[@]}" && return 1; }
}

main 2>&1 | tee "$report"
