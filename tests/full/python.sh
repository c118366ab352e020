#!/usr/bin/env bash
# Installs the Python package from a wheel and from a git URL, and tests it outside the checkout beside the frameworks.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
"$root/tools/install.sh" build python
frameworks=$("$root/tools/venv.sh" frameworks pytest keras tensorflow-cpu torch h5py onnx)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# With the release preset's flags and its name for the compiler, ccache has most of the objects already.
export CXX=${CXX:-c++}
flags=--config-settings=cmake.define.GINGHAM_WERROR=ON

python3 -m venv clean
TMPDIR=$scratch CCACHE_BASEDIR=$scratch clean/bin/pip install --quiet "$flags" "git+file://$root"
[[ $(clean/bin/pip show gingham | grep ^Requires:) == "Requires: numpy" ]]
clean/bin/python -c "import gingham; assert gingham.devices()"
clean/bin/gingham run "$root"/examples/fashion/model.keras -i "$root"/examples/fashion/sneaker.png | grep -m1 'float32 1x10'

"$frameworks/bin/python" -m pip wheel --quiet "$flags" --no-deps --wheel-dir wheels "$root"
"$frameworks/bin/python" -m pip install --quiet --no-deps --target site wheels/gingham-*.whl
PYTHONPATH=$scratch/site "$frameworks/bin/python" -B -m pytest -q -rs -p no:cacheprovider "$root/tests/python"
