#include "replacements/ops/first_match/op.h"

namespace detshim {

// A block takes a slice.
extern "C" __global__ void detshim_first_match(const __grid_constant__ FirstMatch p) {
  __shared__ unsigned first_thread;
  if (threadIdx.x == 0) first_thread = blockDim.x;
  const std::uint64_t wanted = p.bits_at(p.values, p.value_axes.place_of(blockIdx.x).data);
  const std::int64_t slice = p.data_axes.place_of(blockIdx.x).data;
  for (std::int64_t i = threadIdx.x; i - threadIdx.x < p.length; i += blockDim.x) {
    const bool matches = i < p.length && p.bits_at(p.data, slice + i * p.stride) == wanted;
    if (__syncthreads_or(matches ? 1 : 0) == 0) continue;
    if (matches) atomicMin(&first_thread, threadIdx.x);
    __syncthreads();
    if (threadIdx.x == first_thread) p.ids[p.id_axes.place_of(blockIdx.x).data] = i;
    return;
  }
}

}  // namespace detshim
