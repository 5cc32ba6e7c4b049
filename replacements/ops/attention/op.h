// The sum of the parts that attention's blocks have each made of the queries' gradient.
#pragma once

#include <cstdint>

namespace detshim::attention {

inline constexpr int kThreads = 256;
inline constexpr int kFloatsInThread = 4;

// The parts lie one after the other, and are added in that order. All is aligned for vectors.
struct PartsParams {
  const float* parts;
  float* out;
  std::int64_t floats;  // in one part
  int count;
  bool carries_on;  // from what `out` holds
};

}  // namespace detshim::attention
