#!/usr/bin/env bash
# Writes the zips in tests/keras/data again, each with the Keras release in its name. Usage: all.sh [FOLDER]
# PYTHONS lists the interpreters that compile the Lambdas: 2.7, and 3.5 to 3.13.
# The releases before 2.13 need Python 3.7, and are left out unless PYTHON37 names one.
set -euo pipefail
: "${PYTHONS:?must list the paths of Python 2.7 and 3.5 to 3.13}"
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

# Usage: old_keras RELEASE PYTHON REQUIREMENT...; prints the path of a Python that has that release.
old_keras() {
  local venv=$venvs/keras-$1
  "$2" -m venv "$venv" &&
    "$venv/bin/python" -m pip install --quiet --upgrade pip &&
    "$venv/bin/python" -m pip install --quiet "keras==$1" "${@:3}" &&
    echo "$venv/bin/python"
}
"$(old_keras 2.13.1 python3 tensorflow-cpu==2.13.1)" "$here/cases.py" "$folder" sequential nested shared masked_attention

if [[ -n ${PYTHON37:-} ]]; then
  "$(old_keras 2.2.4 "$PYTHON37" tensorflow-cpu==1.15.0 'h5py<3' 'protobuf<3.21')" "$here/cases.py" "$folder" \
    sequential nested trained release_arithmetic
  KERAS_MODULE=tensorflow.keras "$(old_keras 2.3.0 "$PYTHON37" tensorflow-cpu==2.2.0 'protobuf<3.21')" \
    "$here/cases.py" "$folder" graph_nodes
  first=$(old_keras 1.2.2 "$PYTHON37" tensorflow==1.13.1 theano==1.0.5 'h5py<3' 'protobuf<3.21' 'numpy<1.17' 'scipy<1.4')
  for backend in tensorflow theano; do
    KERAS_BACKEND=$backend THEANO_FLAGS=cxx=,optimizer=None "$first" "$here/cases.py" "$folder" \
      tf_ordering th_ordering sequences merges branches
  done
else
  echo "PYTHON37 is not set, so the zips of the oldest releases are left as they are." >&2
fi
