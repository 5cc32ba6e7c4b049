#!/usr/bin/env bash
# Installs what is missing, builds, and runs one program three times without detshim and three times with it.
source "$(dirname "$0")/common.sh"

library=$DETSHIM_BUILD/libdetshim.so

# Prints each run's result and sets `distinct` to how many differ.
repeat() {
  local results=() errors
  errors=$(mktemp)
  for _ in 1 2 3; do
    results+=("$("$@" 2>"$errors")") || { cat "$errors" >&2; rm "$errors"; fail "the run failed: $*"; }
    echo "  ${results[-1]}"
  done
  grep '^detshim:' "$errors" || true
  rm "$errors"
  distinct=$(printf '%s\n' "${results[@]}" | sort -u | wc -l)
  printf 'Different results in 3 runs: %s\n\n' "$distinct"
}

show_hooks_without_gpu() {
  local fakes=$DETSHIM_BUILD/tests/hooks/fakes
  local steps=(call cuDevicePrimaryCtxRetain call cuLaunchKernel)
  echo "There is no usable NVIDIA GPU here, so there are no hashes to show."
  echo "This much can be shown: a program launches TensorFlow's atomic segment sum on the tests' fake driver,"
  echo "which computes nothing and prints the kernels that reach it."
  printf '\nWithout detshim:\n'
  LD_LIBRARY_PATH=$fakes "$fakes/probe" "${steps[@]}" | c++filt | grep cuLaunchKernel
  printf '\nWith detshim:\n'
  { LD_LIBRARY_PATH=$fakes LD_PRELOAD=$library "$fakes/probe" "${steps[@]}"; } 2>&1 | grep -E 'cuLaunchKernel|^detshim:'
}

pytorch_has_gpu() {
  "$DETSHIM_PYTHON" -c 'import sys, numpy, torch; sys.exit(not torch.cuda.is_available())' &>/dev/null
}

build detshim_library detshim_command segment_sum probe fake_driver
if ! has_gpu; then
  show_hooks_without_gpu
  exit
fi
if tensorflow_has_gpu && "$DETSHIM_PYTHON" -c 'import keras.ops' &>/dev/null; then
  program=("$DETSHIM_PYTHON" "$root/examples/train.py" --no-xla)
elif pytorch_has_gpu; then
  program=("$DETSHIM_PYTHON" "$root/examples/train_pytorch.py")
else
  echo "$DETSHIM_PYTHON has no PyTorch, and no TensorFlow with Keras 3, that sees the GPU. So this uses examples/segment_sum.cu."
  program=("$DETSHIM_BUILD/examples/segment_sum")
fi
echo "${program[*]}"
repeat "${program[@]}"
echo "LD_PRELOAD=$library ${program[*]}"
repeat env LD_PRELOAD="$library" "${program[@]}"
((distinct == 1)) || fail "the runs with detshim differ. That is a bug: please report it with the output above."
