// The gradient of a bias: for each channel, a sum over all other axes.
#pragma once

#include <cstdint>

#include "base/arithmetic.h"
#include "base/dtype.h"

namespace detshim {

class Queue;

// out[channel] += the sum of data[:, channel, :].
struct BiasGrad {
  DType dtype;
  std::int64_t batch;
  std::int64_t channels;
  std::int64_t image;  // 1 for channels last
  const void* data;
  void* out;
};

void bias_grad(Queue& queue, const BiasGrad& job);

// Few rows with the channels last, as in a dense layer, have a kernel of their own. It is bound by latency,
// and does less than reduce_by_key must.
// Changing one of these changes results: see CHANGELOG.md.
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
