#include "replacements/ops/bias_grad/op.h"
#include "replacements/primitives/fold.cuh"

namespace detshim {
namespace {

template <class T>
__device__ __forceinline__ void sum_short_columns(const ShortBiasParams& p) {
  using A = Accumulator<T>;
  constexpr int kInFlight = 4;
  __shared__ A warp_sums[kShortBiasWarps][kWarp];
  const int warp = static_cast<int>(threadIdx.x / kWarp);
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const std::int64_t channel = std::int64_t{blockIdx.x} * kWarp + lane;

  A sum = Sum::identity<A>();
  const T* column = static_cast<const T*>(p.data) + min(channel, p.channels - 1);
#pragma unroll 1
  for (int first = warp; first < p.rows; first += kInFlight * kShortBiasWarps) {
    T loaded[kInFlight];
    for (int i = 0; i < kInFlight; ++i) {
      loaded[i] = __ldg(column + min(first + i * kShortBiasWarps, p.rows - 1) * p.channels);
    }
    for (int i = 0; i < kInFlight; ++i) {
      if (first + i * kShortBiasWarps < p.rows) sum = Sum::combine(sum, static_cast<A>(loaded[i]));
    }
  }
  warp_sums[warp][lane] = sum;
  __syncthreads();
  if (warp != 0 || channel >= p.channels) return;
  for (int other = 1; other < kShortBiasWarps; ++other) sum = Sum::combine(sum, warp_sums[other][lane]);
  fold_with_subnormals<Sum>(Target<T>{p.out, p.channels, channel}, sum);
}

}  // namespace

#define DETSHIM_SHORT_BIAS_KERNEL(T)                                   \
  extern "C" __global__ void __launch_bounds__(kShortBiasWarps* kWarp) \
      detshim_short_bias_##T(const ShortBiasParams p) {                \
    sum_short_columns<T>(p);                                           \
  }

DETSHIM_FOR_EACH_REAL(DETSHIM_SHORT_BIAS_KERNEL)

}  // namespace detshim
