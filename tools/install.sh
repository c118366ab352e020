#!/usr/bin/env bash
# Installs the Debian packages that are missing, through sudo unless run as root.
# Usage: install.sh [build] [python] [test] [lint] [PACKAGE...]. Without arguments: build.
set -euo pipefail

build=(
  g++ cmake ninja-build pkgconf
  libfmt-dev libspdlog-dev libxxhash-dev libcli11-dev libtinyxml2-dev nlohmann-json3-dev rapidjson-dev
  libhdf5-dev libzip-dev libprotozero-dev libpng-dev libjpeg-dev libexif-dev libcereal-dev libboost1.81-dev
  ocl-icd-opencl-dev opencl-clhpp-headers libvulkan-dev glslang-dev glslang-tools spirv-tools
  pocl-opencl-icd mesa-vulkan-drivers
  libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev libclblast-dev
)
python=(python3-dev python3-venv git)
test=("${python[@]}" vulkan-validationlayers oclgrind graphviz file dpkg-dev)
lint=(clang-format-19 clang-tidy-19 shellcheck python3-venv git)

wanted=()
for argument in "${@:-build}"; do
  case $argument in
    build) wanted+=("${build[@]}") ;;
    python) wanted+=("${python[@]}") ;;
    test) wanted+=("${test[@]}") ;;
    lint) wanted+=("${lint[@]}") ;;
    *) wanted+=("$argument") ;;
  esac
done

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian. Going on as if the equivalents of these were installed: ${wanted[*]}" >&2
  exit 0
fi

missing=()
for package in "${wanted[@]}"; do
  dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}" >&2
as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get -q update >&2
"${as_root[@]}" apt-get -q -y --no-install-recommends install "${missing[@]}" >&2
