#!/usr/bin/env bash
# Checks the format and runs the linters. With an argument, clang-tidy checks only the paths that match it,
# such as interpose_launch for a folder's unit.
source "$(dirname "$0")/common.sh"

tools=$DETSHIM_BUILD/lint-tools
install_packages python3-venv shellcheck
[[ -d $tools ]] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --requirement "$root/scripts/lint-requirements.txt"
PATH=$tools/bin:$PATH
build all
cd "$root"

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

files '*.cpp' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
files '*.sh' '*.bash' .ci/run | xargs -0 shellcheck --external-sources --source-path=scripts
ruff format --check
ruff check
files '*.py' ':!tests' ':!examples' | xargs -0 mypy
# Apart, because the examples import each other as scripts, and the benchmarks import one as examples.train.
files 'examples/*.py' | MYPYPATH=examples xargs -0 mypy

tidy() {
  case $1 in
    *.cpp | *.cxx) clang-tidy --quiet --config-file=.clang-tidy -p "$DETSHIM_BUILD" "$1" ;;
    # nvcc's command lines mean nothing to clang.
    *.cu) clang-tidy --quiet "$1" -- -x cuda -std=c++20 -I. --cuda-path="$toolkit" --cuda-gpu-arch=sm_90 \
      --cuda-host-only -isystem "$toolkit/include/cccl" -Wno-unknown-cuda-version ;;
  esac
}
toolkit=$(dirname "$(dirname "$(realpath "$(command -v nvcc)")")")
export -f tidy
export toolkit
# C++ is checked in the units that it is compiled in.
# shellcheck disable=SC2016
{
  sed -nE 's/^ *"file": "(.*\.(cpp|cxx))",?$/\1/p' "$DETSHIM_BUILD/compile_commands.json" | sort -u
  files '*.cu' | tr '\0' '\n'
} | grep -E "${1:-.}" | xargs -d '\n' -n 1 -P "$(nproc)" bash -c 'tidy "$1"' _
