#!/usr/bin/env bash
# Builds the tarball, the .deb and the wheel with CUDA 12 and glibc 2.28, so that they run on older systems than
# this one, and tests them. Arguments go to CMake.
source "$(dirname "$0")/common.sh"

command -v micromamba >/dev/null || fail "micromamba was not found. It fetches the toolchain from conda-forge."
release=$DETSHIM_BUILD/release
toolchain=$release/toolchain
packages=$release/packages
[[ -d $toolchain ]] || micromamba create --quiet --yes --prefix "$toolchain" --channel conda-forge \
  cuda-version=12.9 cuda-nvcc cuda-cudart-dev cuda-cccl gxx_linux-64=13 sysroot_linux-64=2.28 cmake ninja python pip

# conda's compiler would have the binaries look for libraries in the toolchain's folder.
sed -i 's|%{!static:-rpath [^}]*}||' "$toolchain"/lib/gcc/*/*/specs

in_toolchain() {
  micromamba run --prefix "$toolchain" env -u LDFLAGS -u CXXFLAGS -u CMAKE_ARGS -u DETSHIM_ARCHITECTURES "$@"
}

# CUB comes with the toolkit, so its notice is not among those that the build fetches.
notices=$release/notices
rm -rf "$notices"
mkdir "$notices"
unpacked=$(python3 -c 'import json, sys; print(json.load(sys.stdin)["extracted_package_dir"])' \
  < <(cat "$toolchain"/conda-meta/cuda-cccl_linux-64-*.json))
cp -r "$unpacked/info/licenses" "$notices/cuda-cccl"

options=()
for option in "$@" "-DCMAKE_PREFIX_PATH=$toolchain" "-DDETSHIM_NOTICES=$notices" \
  -DCMAKE_SKIP_RPATH=ON -DDETSHIM_WERROR=ON; do
  options+=("--config-settings=cmake.args=$option")
done
rm -rf "$packages"
# The wheel's build folder serves CPack too.
in_toolchain pip wheel --verbose --wheel-dir "$packages" --config-settings="build-dir=$release/build" \
  "${options[@]}" "$root"
in_toolchain cpack --config "$release/build/CPackConfig.cmake" -B "$packages"
rm -rf "$packages/_CPack_Packages"

build detshim_library detshim_command probe fake_driver
cd "$root/tests/cluster"
PYTHONPATH=../frameworks PACKAGES=$packages TOOLCHAIN=$toolchain python3 -m unittest -v test_packages
ls -l "$packages"
