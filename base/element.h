// Element types, under the names that base/dtype.h gives them.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "base/arithmetic.h"
#include "base/dtype.h"

namespace detshim {

using f16 = __half;
using bf16 = __nv_bfloat16;
using f32 = float;
using f64 = double;

#define DETSHIM_FOR_EACH_REAL(X) X(f16) X(bf16) X(f32) X(f64)

// Calls `function` with a value of the C++ type for a real `dtype`.
template <class Function>
auto with_real(DType dtype, const Function& function) {
  switch (dtype) {
    case DType::f16: return function(f16{});
    case DType::bf16: return function(bf16{});
    case DType::f32: return function(f32{});
    default: return function(f64{});
  }
}

template <class T>
using Accumulator = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
DETSHIM_HD Accumulator<T> widen(T value) {
  return static_cast<Accumulator<T>>(value);
}

// The nearest value that a T holds.
template <class T>
DETSHIM_HD Accumulator<T> rounded_to(Accumulator<T> value) {
  return widen(static_cast<T>(value));
}

template <class T>
inline constexpr int kVectorLength = kVectorBytes / sizeof(T);

// N neighbouring values, moved with as few instructions as their size allows.
template <class T, int N>
struct alignas(sizeof(T) * N < kVectorBytes ? sizeof(T) * N : kVectorBytes) Pack {
  T at[N];
};

// The N values from `index` on, which must be aligned as a pack.
template <class T, int N = 1>
DETSHIM_HD Pack<Accumulator<T>, N> load_widened(const void* array, std::int64_t index) {
  const Pack<T, N> stored = *reinterpret_cast<const Pack<T, N>*>(static_cast<const T*>(array) + index);
  Pack<Accumulator<T>, N> wide;
  for (int i = 0; i < N; ++i) wide.at[i] = widen(stored.at[i]);
  return wide;
}

template <class T>
DETSHIM_HD Accumulator<T> element_at(const void* array, std::int64_t index) {
  return widen(static_cast<const T*>(array)[index]);
}

DETSHIM_HD std::int64_t index_at(const void* array, DType index, std::int64_t position) {
  return index == DType::i32 ? static_cast<const std::int32_t*>(array)[position]
                             : static_cast<const std::int64_t*>(array)[position];
}

}  // namespace detshim
