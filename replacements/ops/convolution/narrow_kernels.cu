// The filter gradient whose result fits a warp's registers. Each warp takes terms of its own, a term for each
// lane to load, so the index arithmetic that bounds the general kernel is done once for a whole row of loads.
// Changing the tile, the threads or the step changes results: see CHANGELOG.md.
#include "replacements/ops/convolution/kernels.cuh"

namespace detshim {
namespace {

using FilterProduct = ConvProduct<ConvDirection::filter_gradient>;

constexpr int kTile = kNarrowConvTile;
constexpr int kWarps = kNarrowConvThreads / kWarp;
constexpr int kPitch = kTile + 4;  // keeps 16-byte stores off each other's banks
constexpr int kLaneRows = 4;
constexpr int kLaneColumns = 8;
static_assert(kTile == kWarp && kLaneRows * kLaneColumns == kTile);

using Quad = Pack<float, 4>;
using LaneSums = float[kLaneRows][kLaneColumns];

// Where a row of the result reads x, from an output pixel's corner.
struct Tap {
  int reach[kSpatialAxes];
  bool exists;
  std::int64_t offset;
};

struct alignas(kVectorBytes) Operands {
  float x[kWarp][kPitch];
  float y[kWarp][kPitch];
};

__device__ __forceinline__ Quad& quad_at(float& first) { return reinterpret_cast<Quad&>(first); }

__device__ __forceinline__ Tap tap_of(const ConvGeometry& g, const FilterProduct& product, int group,
                                      int row) {
  const ConvSite site = product.row(row);
  Tap tap{{}, row < product.rows(), (group * g.channels() + site.outer) * g.x.stride[1]};
  for (int axis = 0; axis < kSpatialAxes; ++axis) {
    tap.reach[axis] = g.reach(axis, site.at[axis]);
    tap.offset += tap.reach[axis] * g.x.stride[2 + axis];
  }
  return tap;
}

__device__ __forceinline__ void load_term(const Convolution& job, const FilterProduct& product,
                                          const Tap (&taps)[kTile], int first_column, std::int64_t index,
                                          bool has_term, float (&x_row)[kPitch], float (&y_row)[kPitch]) {
  const ConvGeometry& g = job.geometry;
  const ConvSite term = product.term(index);
  const float* x = static_cast<const float*>(job.x) + term.outer * g.x.stride[0];
  const float* y = static_cast<const float*>(job.y) + product.right(term, first_column);
  int corner[kSpatialAxes];
  for (int axis = 0; axis < kSpatialAxes; ++axis) {
    corner[axis] = term.at[axis] * g.stride[axis];
    x += corner[axis] * g.x.stride[2 + axis];
  }
  const int columns = has_term ? product.columns() - first_column : 0;
  Quad xs[kTile / 4];
  Quad ys[kTile / 4];
#pragma unroll
  for (int i = 0; i < kTile; ++i) {
    const Tap tap = taps[i];
    bool inside = has_term && tap.exists;
    for (int axis = 0; axis < kSpatialAxes; ++axis)
      inside &=
          static_cast<unsigned>(corner[axis] + tap.reach[axis]) < static_cast<unsigned>(g.x.size[2 + axis]);
    xs[i / 4].at[i % 4] = inside ? __ldg(x + tap.offset) : 0;
  }
  // With channels last, each lane reads a line of its own, and every load pays for all 32.
  if (g.y.stride[1] == 1 && columns >= kTile && is_vector_aligned(y)) {
#pragma unroll
    for (int i = 0; i < kTile; i += 4) ys[i / 4] = load_pack<4>(y + i);
  } else {
#pragma unroll
    for (int i = 0; i < kTile; ++i) ys[i / 4].at[i % 4] = i < columns ? __ldg(y + i * g.y.stride[1]) : 0;
  }
#pragma unroll
  for (int i = 0; i < kTile; i += 4) {
    quad_at(x_row[i]) = xs[i / 4];
    quad_at(y_row[i]) = ys[i / 4];
  }
}

// Summing each step apart keeps the rounding error of long sums down.
__device__ __forceinline__ void add_step(Operands& operands, int row, int column, LaneSums& sums) {
  LaneSums step = {};
#pragma unroll 8
  for (int term = 0; term < kWarp; ++term) {
    const Quad x = quad_at(operands.x[term][row]);
    const Quad y[] = {quad_at(operands.y[term][column]), quad_at(operands.y[term][column + 4])};
    for (int i = 0; i < kLaneRows; ++i) {
      for (int j = 0; j < kLaneColumns; ++j) step[i][j] = fma(x.at[i], y[j / 4].at[j % 4], step[i][j]);
    }
  }
  for (int i = 0; i < kLaneRows; ++i) {
    for (int j = 0; j < kLaneColumns; ++j) sums[i][j] = Sum::combine(sums[i][j], step[i][j]);
  }
}

}  // namespace

extern "C" __global__ void __launch_bounds__(kNarrowConvThreads, 4)
    detshim_narrow_filter_gradient(const __grid_constant__ ConvParams p) {
  __shared__ Operands all_operands[kWarps];
  __shared__ Tap taps[kTile];
  const ConvGeometry& g = p.job.geometry;
  const ConvBlock block(p, kTile, g.filters(), kTile);
  const FilterProduct product(g, block.group);
  const int lane = static_cast<int>(threadIdx.x) % kWarp;
  const int warp = static_cast<int>(threadIdx.x) / kWarp;
  const int row = lane % (kTile / kLaneRows) * kLaneRows;
  const int column = lane / (kTile / kLaneRows) * kLaneColumns;
  Operands& operands = all_operands[warp];
  if (warp == 0) taps[lane] = tap_of(g, product, block.group, lane);

  float totals[kTile / kWarps] = {};
  for (int split = block.first_split; split < block.end_split; ++split) {
    __syncthreads();
    const std::int64_t end = min((split + 1) * p.split_terms, product.terms());
    LaneSums sums = {};
    for (std::int64_t start = split * p.split_terms + warp * kWarp; start < end;
         start += kNarrowConvThreads) {
      load_term(p.job, product, taps, block.first_column, start + lane, start + lane < end, operands.x[lane],
                operands.y[lane]);
      __syncwarp();
      add_step(operands, row, column, sums);
      __syncwarp();
    }
    for (int i = 0; i < kLaneRows; ++i) {
      for (int j = 0; j < kLaneColumns; ++j) operands.x[row + i][column + j] = sums[i][j];
    }
    __syncthreads();
    for (int i = 0; i < kTile / kWarps; ++i) {
      float sum = 0;
      for (const Operands& part : all_operands) sum = Sum::combine(sum, part.x[i * kWarps + warp][lane]);
      totals[i] = Sum::combine(totals[i], sum);
    }
  }
#pragma unroll
  for (int i = 0; i < kTile / kWarps; ++i) {
    const int own_row = i * kWarps + warp;
    block.store<float>(p, product, own_row, product.row(own_row), block.first_column + lane, totals[i]);
  }
}

}  // namespace detshim
