#!/usr/bin/env bash
# Times detshim against the baseline on one card. Arguments go to bench/run.py; bench/README.md describes them.
source "$(dirname "$0")/common.sh"

bench() { PYTHONPATH=$root python3 -m bench.run "$DETSHIM_BUILD" --python "$DETSHIM_PYTHON" "$@"; }

build all
if ! has_gpu; then
  bench --part process-start
  fail "there is no usable NVIDIA GPU here, so there is nothing more to time."
fi
[[ -f $DETSHIM_BUILD/bench/libgpu_trace.so ]] || fail "the CUDA toolkit has no CUPTI, which the timing needs."
bench "$@"
