#!/usr/bin/env bash
# Writes the zips in tests/keras/data again, each with the Keras release in its name. Usage: all.sh [FOLDER]
# Keras 2.2.4 needs Python 3.7, and is left out unless PYTHON37 names one.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
folder=${1:-$here/../data}
venvs=$here/../../../build/venv

newest=$("$here/../../../tools/venv.sh" frameworks keras tf-keras tensorflow-cpu scipy)/bin/python
"$newest" "$here/cases.py" "$folder"
TF_USE_LEGACY_KERAS=1 "$newest" "$here/cases.py" "$folder"

# Earlier releases write only the cases that tell them apart.
earlier_keras_3() {
  local only=$venvs/keras-$1
  "$newest" -m pip install --quiet --upgrade --no-deps --target "$only" "keras==$1" dm-tree attrs
  PYTHONPATH=$only "$newest" "$here/cases.py" "$folder" "${@:2}"
}
earlier_keras_3 3.0.2 sequential masked_attention
earlier_keras_3 3.3.3 nested masked_merges release_arithmetic
earlier_keras_3 3.9.2 masked_attention masked_calls masked_merges masked_sequences nested_arguments
earlier_keras_3 3.12.0 masked_attention release_arithmetic

# Usage: keras_2 RELEASE PYTHON REQUIREMENT...; prints the path of a Python that has that release.
keras_2() {
  local venv=$venvs/keras-$1
  "$2" -m venv "$venv" &&
    "$venv/bin/python" -m pip install --quiet --upgrade pip &&
    "$venv/bin/python" -m pip install --quiet "keras==$1" "${@:3}" &&
    echo "$venv/bin/python"
}
"$(keras_2 2.13.1 python3 tensorflow-cpu==2.13.1)" "$here/cases.py" "$folder" sequential nested shared masked_attention

if [[ -n ${PYTHON37:-} ]]; then
  "$(keras_2 2.2.4 "$PYTHON37" tensorflow-cpu==1.15.0 'h5py<3' 'protobuf<3.21')" "$here/cases.py" "$folder" \
    sequential nested trained release_arithmetic
else
  echo "PYTHON37 is not set, so keras-2.2.4.zip is left as it is." >&2
fi
