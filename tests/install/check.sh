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
if grep -vE ' gingham(::|_)' exported || grep -E ' [A-Za-z] gingham::(ir|io|frontend|codegen|devices|runtime)::' exported; then exit 1; fi

cmake -S examples -B found -G Ninja "-DCMAKE_PREFIX_PATH=$PWD/prefix" >/dev/null
cmake --build found
[[ $(found/classify model.keras labels.txt sneaker.png) == "sneaker.png: Sneaker" ]]
[[ $(found/run_model model.keras 0 | wc -l) == 10 ]]

write_zeros() {
  printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' "{'descr': '|u1', 'fortran_order': False, 'shape': ($2, $3), }" >"$1"
  head -c $(($2 * $3)) /dev/zero >>"$1"
}

# The README's program, on a blank 28x28 picture.
awk '/^```/ { inside = $0 == "```cpp"; next } inside' "$root/README.md" >readme.cpp
write_zeros batch.npy 28 28
read -ra flags < <(PKG_CONFIG_PATH=$(dirname "$library")/pkgconfig pkg-config --cflags --libs gingham)
c++ -std=c++20 readme.cpp "${flags[@]}" -o readme
[[ $(LD_LIBRARY_PATH=$(dirname "$library") ./readme | wc -l) == 10 ]]

# The C manual's program, as strict C99.
awk '/^```/ { inside = $0 == "```c"; next } inside' "$root/docs/c.md" >manual.c
cc -std=c99 -pedantic -Wall -Wextra -Wstrict-prototypes -Werror manual.c "${flags[@]}" -o manual
[[ $(LD_LIBRARY_PATH=$(dirname "$library") ./manual) == "first score: "* ]]

# The README's commands, with a small stand-in for each file that they name.
mkdir commands
cd commands
grep '^gingham ' "$root/README.md" >lines.sh
grep -oE '[a-z0-9_-]+\.[a-z]+' lines.sh | while read -r name; do
  case $name in
    *.keras) echo '{"class_name": "Sequential", "config": {"layers": [
      {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [null, 8, 8, 3]}},
      {"class_name": "GlobalAveragePooling2D", "config": {"name": "mean"}}]}}' >"$name" ;;
    *.txt) printf '%s\n' blue green red >"$name" ;;
    *.jpg) cp "$root/tests/api/data/colour-progressive.jpg" "$name" ;;
    *.onnx) cp "$root/tests/api/data/pair.onnx" "$name" ;;
    *.npy) write_zeros "$name" 4 3 ;;
  esac
done
PATH=$scratch/prefix/bin:$PATH bash -ex lines.sh
