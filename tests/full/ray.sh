#!/usr/bin/env bash
# Runs the Ray Data example on a local Ray with two workers. It takes the Python package that tools/test.sh built.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
venv=$("$root/tools/venv.sh" ray 'ray[data]' pillow)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cmake --install "$root/build/release" --component python --prefix site >/dev/null

# Even with its usage statistics off, Ray asks the clouds' metadata servers where it is, unless it finds this file.
echo '{}' >ray_bootstrap_config.yaml
export HOME=$scratch RAY_USAGE_STATS_ENABLED=0
# On any system, this keeps Ray on the loopback interface.
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0
PYTHONPATH=$scratch/site RAY_TMPDIR=$scratch "$venv/bin/python" -B "$root/tests/full/ray/check_example.py"
