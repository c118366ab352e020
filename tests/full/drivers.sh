#!/usr/bin/env bash
# The kernel tests on newer drivers than Debian's: PoCL 7, Intel's runtime for CPUs, and a lavapipe that has
# cooperative matrices. Arguments choose among pocl, intel and lavapipe.
set -euo pipefail
cd "$(dirname "$0")/../.."

pocl() {
  OCL_ICD_VENDORS=$(tools/conda.sh pocl 'pocl-cpu>=7')/etc/OpenCL/vendors \
    build/release/bin/runtime_tests --gtest_brief=1 --gtest_filter='*/OpenCl*'
}

intel() {
  local prefix
  prefix=$(tools/conda.sh intel intel-opencl-rt)
  OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors LD_LIBRARY_PATH=$prefix/lib \
    build/release/bin/runtime_tests --gtest_brief=1 --gtest_filter='*/OpenCl*'
}

lavapipe() {
  tools/bundle/build.sh gingham_command runtime_tests >&2 || return
  local -x VK_ICD_FILENAMES
  VK_ICD_FILENAMES=$(echo "$(tools/conda.sh mesa 'mesalib>=26')"/share/vulkan/icd.d/lvp_icd*.json)
  # The probe must pass, or the tests of matrix units would prove nothing. Debian's validation layer predates them.
  XDG_CACHE_HOME=$PWD/build/matrix/cache build/matrix/bin/gingham devices | grep matrix-units &&
    GINGHAM_VALIDATE=0 build/matrix/bin/runtime_tests --gtest_brief=1 --gtest_filter='*/Vulkan*'
}

tools/conda.sh --check
(($#)) || set -- pocl intel lavapipe
status=0
for driver; do
  echo "-- $driver"
  case $driver in
    pocl) pocl || status=1 ;;
    intel) intel || status=1 ;;
    lavapipe) lavapipe || status=1 ;;
    *) echo "usage: drivers.sh [pocl] [intel] [lavapipe]" >&2 && exit 2 ;;
  esac
done
exit $status
