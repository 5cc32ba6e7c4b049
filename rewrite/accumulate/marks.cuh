// How a launch that overflowed the table tells the kernel that redoes it: see rewrite/ptx/slicing.cuh.
#pragma once

#include "rewrite/accumulate/job.h"

namespace detshim::rewriter {

__device__ __forceinline__ Redoing* redoings_of(const Job& job) {
  return reinterpret_cast<Redoing*>(job.failures + kFailures);
}

// One launch's. Its flush kernel clears them.
class Marks {
 public:
  static constexpr unsigned kOverflowed = 1;
  static constexpr unsigned kRedone = 2;
  static constexpr unsigned kAll = kOverflowed | kRedone;

  __device__ __forceinline__ explicit Marks(const Job& job) {
    const auto bit = static_cast<unsigned>(job.launch_id >> kLaunchIdShift) * Redoing::kMarkBits;
    word_ = reinterpret_cast<unsigned*>(redoings_of(job) + Redoing::kAtOnce) + bit / 32;
    shift_ = bit % 32;
  }

  [[nodiscard]] __device__ __forceinline__ unsigned read() const {
    return *static_cast<volatile unsigned*>(word_) >> shift_ & kAll;
  }
  // Returns those that were set.
  __device__ __forceinline__ unsigned set(unsigned marks) {
    return atomicOr(word_, marks << shift_) >> shift_ & kAll;
  }
  __device__ __forceinline__ void clear(unsigned marks) { atomicAnd(word_, ~(marks << shift_)); }

 private:
  unsigned* word_;
  unsigned shift_;
};

}  // namespace detshim::rewriter
