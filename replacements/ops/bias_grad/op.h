// Parameters of the kernel for a channels-last bias gradient over few rows, as in a dense layer. It is bound
// by latency, and does less than reduce_by_key must.
#pragma once

#include <cstdint>

#include "base/arithmetic.h"

namespace detshim {

// Changing one of these changes results: see docs/upgrading.md.
inline constexpr int kShortBiasMaxRows = 512;
inline constexpr int kShortBiasWarps = 16;

// A block takes a warp's width of channels, and its warps take the rows in turn.
struct ShortBiasParams {
  int rows;
  std::int64_t channels;
  const void* data;
  void* out;
};

}  // namespace detshim
