#include "replacements/ops/convolution/kernels.cuh"

namespace detshim {
namespace {

constexpr int kSide = 16;                 // the block's threads form a square
constexpr int kEach = kConvTile / kSide;  // and each computes kEach x kEach results
static_assert(kSide * kSide == kConvThreads && kSide == kConvTerms);

template <ConvDirection kDirection, class T>
__device__ __forceinline__ void multiply_tiles(const ConvParams& p) {
  using A = Accumulator<T>;
  using enum ConvDirection;
  // The padding spreads a warp's stores over the banks.
  __shared__ A left_tile[kConvTerms][kConvTile + 2];
  __shared__ A right_tile[kConvTerms][kConvTile + 2];
  const Convolution& job = p.job;
  const T* left = static_cast<const T*>(kDirection == data_gradient ? job.y : job.x);
  const T* right = static_cast<const T*>(kDirection == filter_gradient ? job.y : job.w);

  const ConvProduct<kDirection> shape(job.geometry, 0);
  const std::int64_t rows = shape.rows();
  const int columns = shape.columns();
  const ConvBlock block(p, rows, columns, kConvTile);
  const std::int64_t first_row = block.first_row;
  const int first_column = block.first_column;
  const ConvProduct<kDirection> product(job.geometry, block.group);

  const int across = static_cast<int>(threadIdx.x) % kSide;
  const int down = static_cast<int>(threadIdx.x) / kSide;
  ConvSite sites[kEach];
  for (int i = 0; i < kEach; ++i) sites[i] = product.row(first_row + down + i * kSide);

  A total[kEach][kEach] = {};
  for (int split = block.first_split; split < block.end_split; ++split) {
    const std::int64_t end = min((split + 1) * p.split_terms, product.terms());
    A sum[kEach][kEach] = {};
    for (std::int64_t start = split * p.split_terms; start < end; start += kConvTerms) {
      const ConvSite term = product.term(start + across);
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        const int line = down + i * kSide;
        const bool has_term = start + across < end;
        const std::int64_t from = product.left(sites[i], term);
        const bool has_left = has_term && first_row + line < rows && from != ConvGeometry::kOutside;
        left_tile[across][line] = has_left ? static_cast<A>(left[from]) : A(0);
        const bool has_right = has_term && first_column + line < columns;
        right_tile[across][line] =
            has_right ? static_cast<A>(right[product.right(term, first_column + line)]) : A(0);
      }
      __syncthreads();
      // Summing each step apart keeps the rounding error of long sums down.
      A step[kEach][kEach] = {};
#pragma unroll 4
      for (int k = 0; k < kConvTerms; ++k) {
        for (int i = 0; i < kEach; ++i) {
          for (int j = 0; j < kEach; ++j) {
            step[i][j] = fma(left_tile[k][down + i * kSide], right_tile[k][across + j * kSide], step[i][j]);
          }
        }
      }
      for (int i = 0; i < kEach; ++i) {
        for (int j = 0; j < kEach; ++j) sum[i][j] = Sum::combine(sum[i][j], step[i][j]);
      }
      __syncthreads();
    }
    for (int i = 0; i < kEach; ++i) {
      for (int j = 0; j < kEach; ++j) total[i][j] = Sum::combine(total[i][j], sum[i][j]);
    }
  }

#pragma unroll
  for (int i = 0; i < kEach; ++i) {
#pragma unroll
    for (int j = 0; j < kEach; ++j) {
      block.store<T>(p, product, first_row + down + i * kSide, sites[i], first_column + across + j * kSide,
                     total[i][j]);
    }
  }
}

template <ConvDirection kDirection, class T>
__device__ __forceinline__ void add_splits(const ConvParams& p) {
  using A = Accumulator<T>;
  const ConvProduct<kDirection> shape(p.job.geometry, 0);
  // There are splits only where there are few results, so 32 bits hold these.
  const int columns = shape.columns();
  const int matrix = static_cast<int>(shape.rows()) * columns;
  const int results = matrix * p.job.geometry.groups();
  const auto index = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (index >= results) return;
  A total = 0;
  // Few threads run, so each must have many loads in flight.
  constexpr int kAtOnce = 64;
  for (int first = 0; first < p.splits; first += kAtOnce) {
    A partials[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i)
      partials[i] = static_cast<const A*>(p.partials)[min(first + i, p.splits - 1) * results + index];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) total = first + i < p.splits ? Sum::combine(total, partials[i]) : total;
  }
  const ConvProduct<kDirection> product(p.job.geometry, index / matrix);
  store_result<kDirection, T>(p.job, product.result(product.row(index % matrix / columns), index % columns),
                              total);
}

}  // namespace

#define DETSHIM_CONV_KERNELS(direction, T)                                          \
  extern "C" __global__ void __launch_bounds__(kConvThreads)                        \
      detshim_conv_##direction##_##T(const __grid_constant__ ConvParams p) {        \
    multiply_tiles<ConvDirection::direction, T>(p);                                 \
  }                                                                                 \
  extern "C" __global__ void __launch_bounds__(kConvThreads, 1)                     \
      detshim_conv_finish_##direction##_##T(const __grid_constant__ ConvParams p) { \
    add_splits<ConvDirection::direction, T>(p);                                     \
  }
#define DETSHIM_CONV_DIRECTIONS(T) \
  DETSHIM_CONV_KERNELS(forward, T) \
  DETSHIM_CONV_KERNELS(data_gradient, T) DETSHIM_CONV_KERNELS(filter_gradient, T)

DETSHIM_FOR_EACH_REAL(DETSHIM_CONV_DIRECTIONS)

}  // namespace detshim
