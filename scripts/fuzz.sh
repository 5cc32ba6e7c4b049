#!/usr/bin/env bash
# Fuzzes the readers of binaries, signatures, reports and settings under ASan and UBSan. Takes the seconds to run.
source "$(dirname "$0")/common.sh"

install_packages clang libclang-rt-dev
build scan_fixtures atomic_kernels
work=$DETSHIM_BUILD/fuzz
mkdir -p "$work/corpus"
cd "$root"
cp "$DETSHIM_BUILD"/tests/unit/scan_kernels.{cubin,fatbin,ptx} "$DETSHIM_BUILD/tests/atomic_kernels.ptx" \
  tests/unit/{format_1.toml,report_1.json} "$work/corpus"
cp kernel_db/signatures/*.toml "$work/corpus"
printf 'DETSHIM_REPORT=%%q{A}%%h' >"$work/corpus/setting"
clang++ -std=c++20 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -I. -DFMT_HEADER_ONLY \
  -o "$work/fuzz" tests/fuzz/fuzz.cpp {base,formats,gpu_code,kernel_db,rewrite/analysis}/*.cpp \
  "$DETSHIM_BUILD/builtin_signatures.cpp" -llz4 -lzstd
"$work/fuzz" -max_total_time="${1:-300}" -timeout=10 -artifact_prefix="$work/" "$work/corpus"
