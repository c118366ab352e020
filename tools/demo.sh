#!/usr/bin/env bash
# Installs what is missing, builds the command, and classifies the bundled picture with the bundled model.
# Arguments, such as --device vulkan, go to the command.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install.sh build
cmake --preset release >/dev/null
cmake --build --preset release --target gingham_command >&2

show() {
  echo
  echo "\$ gingham $*"
  build/release/bin/gingham "$@" 2>&1
}
model=examples/fashion
show run $model/model.keras -i $model/sneaker.png --labels $model/labels.txt "$@"
show bench $model/model.keras -q "$@"
