#!/usr/bin/env bash
# Installs the given build, moves the prefix, and uses it from a clean folder in each way that the manual names.
set -euxo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$root/examples" .
cp examples/fashion/* .

cmake --install "$build" --prefix first >/dev/null
mv first prefix
library=$(find "$PWD/prefix" -name libgingham.so)
[[ $(ldd prefix/bin/gingham) == *"$PWD/prefix/"* ]]
[[ $(prefix/bin/gingham run model.keras -i sneaker.png --labels labels.txt) == *Sneaker* ]]

nm -DC --defined-only "$library" >exported
grep -q gingham::Session::run exported
if grep -v ' gingham::' exported || grep -E ' [A-Za-z] gingham::(ir|frontend|codegen|devices|runtime)::' exported; then exit 1; fi

cmake -S examples -B found -G Ninja "-DCMAKE_PREFIX_PATH=$PWD/prefix" >/dev/null
cmake --build found
[[ $(found/classify model.keras labels.txt sneaker.png) == "sneaker.png: Sneaker" ]]

# The README's program, on a blank 28x28 picture.
awk '/^```/ { inside = $0 == "```cpp"; next } inside' "$root/README.md" >readme.cpp
printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' "{'descr': '|u1', 'fortran_order': False, 'shape': (28, 28), }" >batch.npy
head -c 784 /dev/zero >>batch.npy
read -ra flags < <(PKG_CONFIG_PATH=$(dirname "$library")/pkgconfig pkg-config --cflags --libs gingham)
c++ -std=c++20 readme.cpp "${flags[@]}" -o readme
[[ $(LD_LIBRARY_PATH=$(dirname "$library") ./readme | wc -l) == 10 ]]
