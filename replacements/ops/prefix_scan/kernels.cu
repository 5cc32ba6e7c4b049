#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "base/element.cuh"
#include "replacements/ops/prefix_scan/op.h"

namespace detshim::prefix {
namespace {

template <class Op>
struct Combine {
  template <class A>
  __device__ __forceinline__ A operator()(A a, A b) const {
    return Op::combine(a, b);
  }
};

template <class Op, class A>
__device__ __forceinline__ A total_before(const A* totals, unsigned chunk) {
  using Reduce = cub::BlockReduce<A, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  __shared__ A all;
  A own = Op::template identity<A>();
  for (unsigned i = threadIdx.x; i < chunk; i += kThreads) own = Op::combine(own, totals[i]);
  own = Reduce(storage).Reduce(own, Combine<Op>());
  if (threadIdx.x == 0) all = own;
  __syncthreads();
  return all;
}

// Returns the chunk's total.
template <class T, class Op, class A>
__device__ __forceinline__ A scan_chunk(const Params& p, int chunk, A before) {
  using Scan = cub::BlockScan<A, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  using Items = Pack<T, kItems>;
  __shared__ typename Scan::TempStorage storage;
  const bool is_aligned = is_vector_aligned(p.data) && is_vector_aligned(p.out);
  const std::int64_t end = min((chunk + 1) * p.chunk_elements, p.elements);
  A total = Op::template identity<A>();
  for (std::int64_t tile = chunk * p.chunk_elements; tile < end; tile += kTile) {
    const std::int64_t first = tile + std::int64_t{threadIdx.x} * kItems;
    const bool is_whole = is_aligned && first + kItems <= end;
    const T* data = static_cast<const T*>(p.data) + first;
    Items items;
    if (is_whole) items = *reinterpret_cast<const Items*>(data);
    A values[kItems];
    for (int i = 0; i < kItems; ++i)
      values[i] = is_whole          ? widen(items.at[i])
                  : first + i < end ? widen(data[i])
                                    : Op::template identity<A>();
    A in_tile;
    Scan(storage).InclusiveScan(values, values, Combine<Op>(), in_tile);
    if (p.out) {
      T* out = static_cast<T*>(p.out) + first;
      for (int i = 0; i < kItems; ++i) {
        items.at[i] = static_cast<T>(Op::combine(Op::combine(before, total), values[i]));
        if (!is_whole && first + i < end) out[i] = items.at[i];
      }
      if (is_whole) *reinterpret_cast<Items*>(out) = items;
    }
    total = Op::combine(total, in_tile);
    __syncthreads();
  }
  return total;
}

template <class T, class Op>
__device__ __forceinline__ void scan(const Params& p) {
  using A = Accumulator<T>;
  __shared__ A own_totals[kMaxChunks];
  A* const totals = p.totals ? static_cast<A*>(p.totals) : own_totals;
  // The second pass starts where the first ended, with what is still in the cache.
  const int first = static_cast<int>(p.out ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
  const int end = p.totals ? first + 1 : p.chunks;
#pragma unroll 1
  for (int chunk = first; chunk < end; ++chunk) {
    const A total = scan_chunk<T, Op>(p, chunk, total_before<Op>(totals, p.out ? chunk : 0));
    if (threadIdx.x == 0 && !(p.out && p.totals)) totals[chunk] = total;
    __syncthreads();
  }
}

}  // namespace

#define DETSHIM_PREFIX_KERNEL(name, Op, T)                            \
  extern "C" __global__ void __launch_bounds__(kThreads)              \
      detshim_prefix_##name##_##T(const __grid_constant__ Params p) { \
    scan<T, Op>(p);                                                   \
  }
#define DETSHIM_PREFIX_KERNELS(T) DETSHIM_PREFIX_KERNEL(sum, Sum, T) DETSHIM_PREFIX_KERNEL(prod, Product, T)

DETSHIM_FOR_EACH_REAL(DETSHIM_PREFIX_KERNELS)

}  // namespace detshim::prefix
