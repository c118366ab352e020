#!/usr/bin/env bash
# Builds the API reference, which fails on any warning, and checks that it covers each public header and Python name.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools/reference.sh

status=0
expect() { grep -qF -- "$1" "build/reference/$2" || { echo "$2 lacks $1" && status=1; }; }
for header in {api,support}/include/gingham/*.h; do
  expect ">$(basename "$header")<" cpp/files.html
done
expect run_on_device cpp/classgingham_1_1Session.html
for name in $(sed -n '/^__all__/,/^]/p' python/gingham/__init__.py | grep -oP '"\K\w+(?=")') Session.run; do
  expect "id=\"$name\"" python/gingham.html
done
exit $status
