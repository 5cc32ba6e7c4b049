// Exact sums for an array in shared memory: an integer for each element, wide enough for any float. The array
// itself keeps what was stored in it, and loads add the sum on their way.
#pragma once

#include <limits>

#include "rewrite/accumulate/formats.cuh"

namespace detshim::rewriter {

template <class T>
class SharedSum {
 public:
  __device__ __forceinline__ SharedSum(const SharedArray& array, Word address)
      : element_(pointer_to<T>(address)),
        first_(&array.limbs[static_cast<unsigned>(address - array.begin) / sizeof(T)]),
        stride_(static_cast<unsigned>(array.bytes / sizeof(T))) {
    __builtin_assume(__isShared(first_));
  }

  // A limb is signed, and carries only when it overflows. That makes the limbs of a sum unique.
  __device__ __forceinline__ void add(T addend) const {
    const auto bits = same_bits<BitsOf<T>>(addend);
    const int exponent = static_cast<int>(bits >> kFractionBits) & kNotFinite;
    if (exponent == kNotFinite) return add_by_swap(element_, widen(addend));
    auto rest = static_cast<long long>((bits & ((Word{1} << kFractionBits) - 1)) |
                                       Word{exponent > 0 ? 1U : 0U} << kFractionBits);
    if (bits >> (8 * sizeof(T) - 1) != 0) rest = -rest;
    const int place = max(exponent - 1, 0);
    auto digit = static_cast<int>(static_cast<Word>(rest) << place % 32);
    rest >>= 32 - place % 32;
#pragma unroll 1
    for (int limb = place / 32; limb < kLimbs; ++limb) {
      rest += digit < 0 ? 1 : 0;
      const long long sum =
          digit == 0 ? 0 : static_cast<long long>(atomicAdd(first_ + limb * stride_, digit)) + digit;
      rest += (sum - static_cast<int>(sum)) >> 32;
      if (rest == 0) return;
      digit = static_cast<int>(rest);
      rest >>= 32;
    }
  }

  [[nodiscard]] __device__ __forceinline__ double total() const {
    double sum = 0;
#pragma unroll 10
    for (int limb = 0; limb < kLimbs; ++limb) {
      const int digit = static_cast<volatile int*>(first_)[limb * stride_];
      if (digit != 0) sum = Sum::combine(sum, ldexp(static_cast<double>(digit), 32 * limb + kLeastExponent));
    }
    return sum;
  }

  __device__ __forceinline__ void clear() const {
#pragma unroll 10
    for (int limb = 0; limb < kLimbs; ++limb) static_cast<volatile int*>(first_)[limb * stride_] = 0;
  }

 private:
  static constexpr int kLimbs = limbs_of(kKindOf<T>);
  static constexpr int kFractionBits = std::is_same_v<T, f16>    ? 10
                                       : std::is_same_v<T, bf16> ? 7
                                       : sizeof(T) == 4          ? 23
                                                                 : 52;
  static constexpr int kNotFinite = (1 << (8 * sizeof(T) - 1 - kFractionBits)) - 1;
  static constexpr int kLeastExponent = 1 - kNotFinite / 2 - kFractionBits;

  T* element_;
  int* first_;
  unsigned stride_;
};

}  // namespace detshim::rewriter
