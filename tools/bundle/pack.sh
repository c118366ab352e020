#!/usr/bin/env bash
# Packs build/gingham-gpu.tar.gz: the command, the GPU tests, the benchmarks, their libraries and both loaders.
# It runs from any folder of an offline x86-64 Linux machine whose C library is no older than this one's.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools/bundle/build.sh gingham_command runtime_tests gpu_bench fit_bench
tools/install.sh patchelf
bundle=build/gingham-gpu
rm -rf "$bundle"
mkdir -p "$bundle"/{bin,lib,licenses}
cp tools/bundle/{run.sh,pytorch.py} docs/gpu.md LICENSE "$bundle"
git describe --always --dirty >"$bundle/VERSION" 2>/dev/null || echo unknown >"$bundle/VERSION"
programs=(build/matrix/bin/{gingham,runtime_tests,gpu_bench,fit_bench})
cp "${programs[@]}" "$bundle/bin"
programs+=(build/matrix/lib/gingham-hdf5)
cp "${programs[-1]}" "$bundle/lib"

# All but the C library, which must be the one that the machine's drivers were built for.
ldd "${programs[@]}" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|resolv)\.so/ && !seen[$1]++ { print $1, $3 }' |
  while read -r name path; do
    cp -L "$path" "$bundle/lib/$name"
    package=$(dpkg-query -S "*/$name" 2>/dev/null | head -n 1 | cut -d: -f1) || continue
    [[ $path == "$PWD"/* ]] || cp "/usr/share/doc/$package/copyright" "$bundle/licenses/$package"
  done
cp -L build/conda/glslang/lib/libvulkan.so.1 "$bundle/lib"

strip "$bundle"/{bin,lib}/*
for file in "$bundle"/{bin,lib}/*; do
  # shellcheck disable=SC2016 # The dynamic linker expands it.
  patchelf --set-rpath '$ORIGIN/../lib' "$file"
done

tar -C build -czf "$bundle.tar.gz" gingham-gpu
bytes=$(stat -c %s "$bundle.tar.gz")
echo "$bundle.tar.gz has $((bytes / 1000000)) MB. Unpack it on a machine with a GPU, and start gingham-gpu/run.sh."
((bytes < 50000000))
