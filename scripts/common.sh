# shellcheck shell=bash
# What the scripts share.
#   DETSHIM_BUILD          the build folder (default: build)
#   DETSHIM_ARCHITECTURES  'all', or a list such as 80,90 (default: the local GPUs', or else 90)
#   DETSHIM_PYTHON         an interpreter that has the frameworks (default: python3)
#   DETSHIM_PREBUILT=1     use the build folder as it is, on a machine that cannot build
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
DETSHIM_BUILD=$(realpath -m "${DETSHIM_BUILD:-$root/build}")
export DETSHIM_BUILD DETSHIM_PYTHON=${DETSHIM_PYTHON:-python3} PATH=$PATH:/usr/local/cuda/bin

fail() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

install_packages() {
  local missing=() as_root=() package
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed for you. Needed: $*" >&2
    return
  fi
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "ask an administrator to run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# One for each generation of the local GPUs: code for sm_80 runs on sm_86 too, and is what the packages hold.
local_architectures() {
  nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
    sed -nE 's/^7\.([05])$/7\1/p; s/^([89]|1[0-9])\.[0-9]$/\10/p' | sort -nu | paste -sd, || true
}

configure() {
  local wanted=${DETSHIM_ARCHITECTURES:-$(local_architectures)} options=()
  if [[ ! -f $DETSHIM_BUILD/cmake_install.cmake ]]; then
    options=(-G Ninja -DDETSHIM_WERROR="${DETSHIM_WERROR:-OFF}")
    wanted=${wanted:-90}
  elif [[ -z $wanted ]] || grep -qE "^DETSHIM_ARCHITECTURES:.*[=,;](all|$wanted)([,;]|$)" "$DETSHIM_BUILD/CMakeCache.txt"; then
    return
  fi
  echo "Building for GPU architecture $wanted. For others, set DETSHIM_ARCHITECTURES to 'all' or a list such as 80,90." >&2
  cmake -S "$root" -B "$DETSHIM_BUILD" "${options[@]}" -DDETSHIM_ARCHITECTURES="$wanted" >&2
}

# Takes the targets to build; none means all.
build() {
  [[ -z ${DETSHIM_PREBUILT:-} ]] || return 0
  command -v nvcc >/dev/null || fail "nvcc was not found. Install the CUDA toolkit, 12.4 or later, and put it on PATH."
  install_packages cmake g++ libboost-test-dev libcli11-dev libfmt-dev liblz4-dev libtomlplusplus-dev \
    libzstd-dev ninja-build nlohmann-json3-dev python3
  configure
  cmake --build "$DETSHIM_BUILD" --parallel "$(nproc)" --target "${@:-all}" >&2
}

has_gpu() {
  python3 -c 'import ctypes, sys; sys.exit(ctypes.CDLL("libcuda.so.1").cuInit(0))' 2>/dev/null
}

tensorflow_has_gpu() {
  "$DETSHIM_PYTHON" -c 'import sys, tensorflow as tf; sys.exit(not tf.config.list_physical_devices("GPU"))' &>/dev/null
}
