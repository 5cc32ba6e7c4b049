// The four float types, as the rewriter's device code handles them.
#pragma once

#include "base/arithmetic.h"
#include "base/element.cuh"
#include "rewrite/accumulate/job.h"

namespace detshim::rewriter {

template <class T>
inline constexpr PageKind kKindOf = std::is_same_v<T, f16>    ? PageKind::f16
                                    : std::is_same_v<T, bf16> ? PageKind::bf16
                                    : std::is_same_v<T, f32>  ? PageKind::f32
                                                              : PageKind::f64;

template <class T>
using BitsOf =
    std::conditional_t<sizeof(T) == 2, unsigned short, std::conditional_t<sizeof(T) == 4, unsigned, Word>>;

template <class T>
__device__ __forceinline__ T* pointer_to(Word address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// As much as one instruction moves.
struct alignas(kVectorBytes) Chunk {
  Word words[2];
};

template <class T>
__device__ __forceinline__ T narrow(double value) {
  return static_cast<T>(static_cast<Accumulator<T>>(value));
}

// Whether the hardware's atomic adds `sum` well: it must fit in T, and floats are flushed to zero near it.
template <class T>
__device__ __forceinline__ bool is_ordinary(double sum) {
  if constexpr (std::is_same_v<T, f64>) return sum == sum;
  return fabs(sum) >= 0x1p-100 && fabs(sum) <= (std::is_same_v<T, f16> ? 65504 : 0x1p127);
}

// What memory holds once `sum` has been added to `value`. Which NaN came last must not show.
template <class T>
__device__ __forceinline__ T with_sum(T value, double sum) {
  if (sum == 0) return value;
  if (sum != sum) return narrow<T>(NAN);
  return narrow<T>(double{widen(value)} + (is_ordinary<T>(sum) ? widen(narrow<T>(sum)) : sum));
}

template <class T>
__device__ __forceinline__ void add_by_swap(T* address, double sum) {
  auto* word = reinterpret_cast<BitsOf<T>*>(address);
  for (BitsOf<T> expected = 0;;) {
    const BitsOf<T> found =
        atomicCAS(word, expected, same_bits<BitsOf<T>>(with_sum(same_bits<T>(expected), sum)));
    if (found == expected) return;
    expected = found;
  }
}

__device__ __forceinline__ void store_bytes(Word address, PageKind kind, unsigned value) {
  if (kind == PageKind::b8) *pointer_to<unsigned char>(address) = value;
  if (kind == PageKind::b16) *pointer_to<unsigned short>(address) = value;
  if (kind == PageKind::b32) *pointer_to<unsigned>(address) = value;
}

}  // namespace detshim::rewriter
