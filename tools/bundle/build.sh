#!/usr/bin/env bash
# Builds the given targets in build/matrix, with a glslang and Vulkan headers that know cooperative matrices.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools/install.sh build
prefix=$(tools/conda.sh glslang 'glslang>=14' libvulkan-headers libvulkan-loader)
packages=("-DVulkanHeaders_DIR=$prefix/share/cmake/VulkanHeaders")
for package in glslang SPIRV-Tools SPIRV-Tools-opt SPIRV-Tools-link; do
  packages+=("-D${package}_DIR=$prefix/lib/cmake/$package")
done
# That glslang needs the newer C++ library that comes with it.
cmake --preset release -B build/matrix "${packages[@]}" "-DCMAKE_CXX_STANDARD_LIBRARIES=$prefix/lib/libstdc++.so.6" >/dev/null
cmake --build build/matrix --target "$@"
