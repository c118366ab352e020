#!/usr/bin/env bash
# Checks formatting, clang-tidy, shell scripts and Python. Usage: lint.sh [PATH...] to check only those.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install.sh build lint
[[ -f build/release/compile_commands.json ]] || cmake --preset release >/dev/null
venv=$(tools/venv.sh lint ruff mypy numpy)
paths=("${@:-.}")

files() { git ls-files --cached --others --exclude-standard -- "${paths[@]}" | { grep -E "$1" || true; }; }
each() { xargs -r -d '\n' "$@"; }

status=0
files '\.(cpp|h)$' | each clang-format-19 --dry-run --Werror || status=1
files '\.sh$|^\.ci/run$' | each shellcheck || status=1
files '\.pyi?$' | each "$venv/bin/ruff" check --quiet || status=1
files '\.pyi?$' | each "$venv/bin/ruff" format --check --quiet || status=1
files '\.py$' | { grep -v '^tests/' || true; } | each "$venv/bin/mypy" || status=1

# Without GCC's precompiled headers, clang-tidy parses less, and it finds an include that a file lacks.
mkdir -p build/lint
sed -E 's/ -include [^ ]*cmake_pch\.hxx//' build/release/compile_commands.json >build/lint/compile_commands.json

# Only what the build compiles has flags for clang-tidy to read.
files '\.cpp$' | while read -r source; do
  if grep -qF "$PWD/$source\"" build/release/compile_commands.json; then echo "$source"; fi
done | each -n 1 -P "$(nproc)" clang-tidy-19 -p build/lint --quiet --extra-arg=-Wno-unknown-warning-option \
  --extra-arg=-Wno-error --extra-arg=-fno-caret-diagnostics || status=1
exit $status
