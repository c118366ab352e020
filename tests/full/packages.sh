#!/usr/bin/env bash
# Makes and unpacks the Debian package, and builds the examples on a Gingham that CMake fetches from the last commit.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
fashion=$root/examples/fashion
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cpack --config "$root/build/release/CPackConfig.cmake" -B deb
[[ $(dpkg-deb --field deb/*.deb Depends) == *libhdf5* ]]
dpkg-deb --extract deb/*.deb unpacked
[[ $(unpacked/usr/bin/gingham run "$fashion/model.keras" -i "$fashion/sneaker.png" --labels "$fashion/labels.txt") == *Sneaker* ]]

cp -r "$root/examples" .
cmake -S examples -B fetched -G Ninja "-DGINGHAM_URL=file://$root" "-DGINGHAM_TAG=$(git -C "$root" rev-parse HEAD)"
CCACHE_BASEDIR=$scratch cmake --build fetched --target classify
[[ $(fetched/classify "$fashion/model.keras" "$fashion/labels.txt" "$fashion/sneaker.png") == *": Sneaker" ]]
