#!/usr/bin/env bash
# Every Keras case and a member of each keras.applications family, on both APIs with CPU and GPU schedules.
set -euo pipefail
cd "$(dirname "$0")/../.."

export GINGHAM_KERAS_APPLICATIONS=${GINGHAM_KERAS_APPLICATIONS:-$PWD/build/keras-applications}
venv=$(tools/venv.sh frameworks keras tf-keras tensorflow-cpu scipy)
"$venv/bin/python" tests/keras/generate/applications.py "$GINGHAM_KERAS_APPLICATIONS"
TF_USE_LEGACY_KERAS=1 "$venv/bin/python" tests/keras/generate/applications.py "$GINGHAM_KERAS_APPLICATIONS"
build/release/bin/keras_tests --gtest_filter='*KerasFull*'
