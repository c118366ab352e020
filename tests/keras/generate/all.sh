#!/usr/bin/env bash
# Writes the zips in tests/keras/data again, each with the Keras release in its name. Usage: all.sh [FOLDER]
# Keras 2.2.4 needs Python 3.7, and is left out unless PYTHON37 names one.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
folder=${1:-$here/../data}
unset GINGHAM_VENV
python_with() { echo "$("$here/../../../tools/venv.sh" "$@")/bin/python"; }

newest=$(python_with keras keras==3.16.0 tf-keras==2.22.0 tensorflow-cpu==2.22.1 scipy)
"$newest" "$here/cases.py" "$folder"
TF_USE_LEGACY_KERAS=1 "$newest" "$here/cases.py" "$folder"

# Earlier releases write only the cases that tell them apart.
earlier_keras_3() {
  local only=$here/../../../build/venv/keras-$1
  "$newest" -m pip install --quiet --upgrade --no-deps --target "$only" "keras==$1" dm-tree attrs
  PYTHONPATH=$only "$newest" "$here/cases.py" "$folder" "${@:2}"
}
earlier_keras_3 3.0.2 sequential masked_attention
earlier_keras_3 3.3.3 nested masked_merges release_arithmetic
earlier_keras_3 3.9.2 masked_attention masked_merges masked_sequences
earlier_keras_3 3.12.0 masked_attention release_arithmetic
"$(python_with keras-2.13 tensorflow-cpu==2.13.1)" "$here/cases.py" "$folder" sequential nested shared masked_attention

if [[ -n ${PYTHON37:-} ]]; then
  old=$here/../../../build/venv/keras-2.2
  "$PYTHON37" -m venv "$old"
  "$old/bin/python" -m pip install --quiet --upgrade pip
  "$old/bin/python" -m pip install --quiet keras==2.2.4 tensorflow-cpu==1.15.0 'h5py<3' 'protobuf<3.21'
  "$old/bin/python" "$here/cases.py" "$folder" sequential nested trained release_arithmetic
else
  echo "PYTHON37 is not set, so keras-2.2.4.zip is left as it is." >&2
fi
