#include "base/element.cuh"
#include "replacements/ops/attention/op.h"

namespace detshim::attention {

extern "C" __global__ void __launch_bounds__(kThreads) detshim_attention_parts(const PartialSumsParams p) {
  using Floats = Pack<float, kFloatsInThread>;
  const std::int64_t at = (std::int64_t{blockIdx.x} * kThreads + threadIdx.x) * kFloatsInThread;
  if (at >= p.floats) return;
  auto* out = reinterpret_cast<Floats*>(p.out + at);
  Floats sum = p.carries_on ? *out : Floats{};
#pragma unroll 4
  for (int i = 0; i < p.count; ++i) {
    const Floats partial = *reinterpret_cast<const Floats*>(p.partials + i * p.floats + at);
    for (int j = 0; j < kFloatsInThread; ++j) sum.at[j] = Sum::combine(sum.at[j], partial.at[j]);
  }
  *out = sum;
}

}  // namespace detshim::attention
