// Convolutions and their gradients, for calls that cuDNN would run with atomics.
#pragma once

#include "replacements/ops/convolution/geometry.h"

namespace detshim {

class Queue;

// result = alpha * (what geometry.direction computes) + beta * result. With beta 0 the result is not read.
struct Convolution {
  ConvGeometry geometry;
  double alpha;
  double beta;
  void* x;
  void* w;
  void* y;
};

void convolve(Queue& queue, const Convolution& job);

inline constexpr int kConvThreads = 256;
inline constexpr int kConvTile = 64;   // rows and columns of a block's result
inline constexpr int kConvTerms = 16;  // summed at a time

inline constexpr int kNarrowConvThreads = 128;
inline constexpr int kNarrowConvTile = 32;

// Such as a first layer's, with three channels and nine taps. It has a kernel of its own.
inline bool is_narrow_filter_gradient(const ConvGeometry& geometry) {
  return geometry.direction == ConvDirection::filter_gradient && geometry.dtype == DType::f32 &&
         geometry.channels() * geometry.w.pixels() <= kNarrowConvTile;
}

// Long sums are cut into splits, which are added left to right.
struct ConvParams {
  Convolution job;
  std::int64_t split_terms;
  int splits;
  void* partials;  // [split][group][row][column]; if null, one block takes all of a tile's splits
};

}  // namespace detshim
