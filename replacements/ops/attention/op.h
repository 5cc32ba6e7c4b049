// Adds the partial sums of the queries' gradient that attention's blocks have made.
#pragma once

#include <cstdint>

namespace detshim::attention {

inline constexpr int kThreads = 256;
inline constexpr int kFloatsInThread = 4;

// The partial sums lie one after the other, and are added in that order. All is aligned for vectors.
struct PartialSumsParams {
  const float* partials;
  float* out;
  std::int64_t floats;  // in one partial sum
  int count;
  bool carries_on;  // from what `out` holds
};

}  // namespace detshim::attention
