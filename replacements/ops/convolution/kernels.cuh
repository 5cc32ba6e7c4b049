// What the convolution kernels share.
#pragma once

#include "replacements/ops/convolution/op.h"
#include "replacements/primitives/atomic_pack.cuh"

namespace detshim {

template <ConvDirection kDirection, class T, class A>
__device__ __forceinline__ void store_result(const Convolution& job, std::int64_t offset, A sum) {
  using enum ConvDirection;
  T* result =
      static_cast<T*>(kDirection == forward ? job.y : (kDirection == data_gradient ? job.x : job.w)) + offset;
  const A scaled = static_cast<A>(job.alpha) * sum;
  if (job.beta == 0) {
    *result = static_cast<T>(scaled);
  } else {
    AtomicPack<T, 1>(result).update([&](int, A old) { return fma(static_cast<A>(job.beta), old, scaled); });
  }
}

// A block's part of the work.
struct ConvBlock {
  int first_column;
  std::int64_t first_row;
  int group;
  int first_split;
  int end_split;

  __device__ __forceinline__ ConvBlock(const ConvParams& p, std::int64_t rows, int columns, int tile) {
    unsigned block = blockIdx.x;
    const auto take = [&block](std::int64_t count) {
      const unsigned index = block % static_cast<unsigned>(count);
      block /= static_cast<unsigned>(count);
      return static_cast<int>(index);
    };
    first_column = take(ceil_div(columns, tile)) * tile;
    first_row = std::int64_t{take(ceil_div(rows, tile))} * tile;
    group = take(p.job.geometry.groups());
    first_split = static_cast<int>(block);
    end_split = p.partials ? first_split + 1 : p.splits;
  }

  // `site` is the row's. A place beyond the matrix is skipped.
  template <class T, ConvDirection kDirection, class A>
  __device__ __forceinline__ void store(const ConvParams& p, const ConvProduct<kDirection>& product,
                                        std::int64_t row, const ConvSite& site, int column, A total) const {
    if (row >= product.rows() || column >= product.columns()) return;
    if (p.partials) {
      const std::int64_t matrix = std::int64_t{first_split} * p.job.geometry.groups() + group;
      static_cast<A*>(p.partials)[(matrix * product.rows() + row) * product.columns() + column] = total;
    } else {
      store_result<kDirection, T>(p.job, product.result(site, column), total);
    }
  }
};

}  // namespace detshim
