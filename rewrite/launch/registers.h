// A multiprocessor has four banks of registers, which it hands out eight to a thread.
#pragma once

#include <algorithm>

#include "base/arithmetic.h"

namespace detshim::rewriter {

inline constexpr int kRegistersInBank = 16384;

// With fewer than 32, other limits decide how many warps fit.
constexpr unsigned registers_taken(int used) { return (std::max(used, 32) + 7) / 8 * 8; }

constexpr unsigned warps_that_fit(int registers) {
  return kRegistersInBank / kWarp / registers_taken(registers) * 4;
}

}  // namespace detshim::rewriter
