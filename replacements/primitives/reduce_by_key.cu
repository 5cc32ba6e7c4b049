#include <cuda/atomic>

#include "replacements/primitives/reduce_by_key.cuh"
#include "replacements/primitives/sort_by_key.cuh"

namespace detshim {
namespace {

template <class T, bool kIsConstant = true>
struct StoredRows {
  const void* values;
  std::int64_t stride;

  template <int N>
  [[nodiscard]] __device__ __forceinline__ auto columns_from(std::int64_t column) const {
    return [first = static_cast<const T*>(values) + column, this](auto row) {
      const T* address = first + row * stride;
      return kIsConstant ? load_pack<N>(address) : *reinterpret_cast<const Pack<T, N>*>(address);
    };
  }
};

template <class T>
__device__ __forceinline__ void sum_two_levels(const TwoLevelParams& p) {
  using A = Accumulator<T>;
  __shared__ int later_blocks;
  reduce_level<Sum, T, T, kVectorLength<T>>(p.first, p.first.keys,
                                            StoredRows<T>{p.first.values, p.first.value_stride});
  __syncthreads();
  if (threadIdx.x == 0) {
    cuda::atomic_ref<unsigned, cuda::thread_scope_device> finished(*p.finished);
    const auto later = static_cast<int>(gridDim.x - 1 - finished.fetch_add(1, cuda::memory_order_acq_rel));
    while (later > 0 && later < p.second.column_tiles &&
           finished.load(cuda::memory_order_acquire) < gridDim.x) {
    }
    later_blocks = later;
  }
  __syncthreads();
  if (later_blocks >= p.second.column_tiles) return;
  reduce_level<Sum, A, T, kVectorLength<A>>(
      p.second, p.second.keys, StoredRows<A, false>{p.second.values, p.second.value_stride}, later_blocks);
}

// The sorted keys whose low bits are `share`. The others read as kNoKey.
struct ShareOfKeys {
  sort::Tile<sort::kLongTileItems>& sorted;
  std::uint32_t mask;
  std::uint32_t share;

  [[nodiscard]] __device__ __forceinline__ KeyedRow at(int position, int end) const {
    const KeyedRow item = sorted[min(position, end - 1)];
    return {position < end && (item.key & mask) == share ? item.key : kNoKey, item.row};
  }

  template <int N>
  __device__ __forceinline__ void read_at(KeyedRow (&items)[N], const int (&positions)[N], int end) const {
    for (int i = 0; i < N; ++i) items[i] = at(positions[i], end);
  }

  template <int N>
  __device__ __forceinline__ void read(KeyedRow (&items)[N], int start, int step, int end) const {
    for (int i = 0; i < N; ++i) items[i] = at(start + i * step, end);
  }
};

template <class T, int N>
__device__ __forceinline__ void sort_and_sum(const SortAndSumParams& params) {
  static_assert(kTreeThreads == sort::kThreads);
  const TreeLevelParams& p = params.level;
  const std::uint32_t mask = (1U << params.shares_log2) - 1;
  const ShareOfKeys keys{sort::sort_in_block(p.keys, p.level.positions), mask, blockIdx.x & mask};
  reduce_level<Sum, T, T, N>(p, keys, StoredRows<T>{p.values, p.value_stride},
                             static_cast<int>(blockIdx.x >> params.shares_log2));
}

}  // namespace

#define DETSHIM_LEVEL_KERNEL(op, Op, In, Out, packing, length)                                  \
  extern "C" __global__ void __launch_bounds__(kTreeThreads, 2)                                 \
      detshim_tree_##op##_##In##_##Out##_##packing(const __grid_constant__ TreeLevelParams p) { \
    reduce_level<Op, In, Out, length>(p, p.keys, StoredRows<In>{p.values, p.value_stride});     \
  }
#define DETSHIM_LEVEL_KERNELS(In, Out)                               \
  DETSHIM_LEVEL_KERNEL(sum, Sum, In, Out, single, 1)                 \
  DETSHIM_LEVEL_KERNEL(sum, Sum, In, Out, packed, kVectorLength<In>) \
  DETSHIM_LEVEL_KERNEL(prod, Product, In, Out, single, 1)            \
  DETSHIM_LEVEL_KERNEL(prod, Product, In, Out, packed, kVectorLength<In>)
#define DETSHIM_WALK_KERNEL(op, Op, T)                                         \
  extern "C" __global__ void __launch_bounds__(kTreeThreads)                   \
      detshim_tree_walk_##op##_##T(const __grid_constant__ TreeWalkParams p) { \
    walk_tree<Op, T>(p, p.keys, StoredRows<T>{p.values, p.width});             \
  }
#define DETSHIM_TWO_LEVEL_KERNEL(T)                                           \
  extern "C" __global__ void __launch_bounds__(kTreeThreads, 2)               \
      detshim_tree_two_levels_##T(const __grid_constant__ TwoLevelParams p) { \
    sum_two_levels<T>(p);                                                     \
  }
#define DETSHIM_SORTING_KERNEL(T, packing, length)                                       \
  extern "C" __global__ void __launch_bounds__(kTreeThreads, 2)                          \
      detshim_sort_and_sum_##T##_##packing(const __grid_constant__ SortAndSumParams p) { \
    sort_and_sum<T, length>(p);                                                          \
  }
#define DETSHIM_TREE_KERNELS(T)                       \
  DETSHIM_LEVEL_KERNELS(T, T)                         \
  DETSHIM_SORTING_KERNEL(T, single, 1)                \
  DETSHIM_SORTING_KERNEL(T, packed, kVectorLength<T>) \
  DETSHIM_TWO_LEVEL_KERNEL(T) DETSHIM_WALK_KERNEL(sum, Sum, T) DETSHIM_WALK_KERNEL(prod, Product, T)

DETSHIM_FOR_EACH_REAL(DETSHIM_TREE_KERNELS)
DETSHIM_LEVEL_KERNELS(f32, f16)
DETSHIM_LEVEL_KERNELS(f32, bf16)

}  // namespace detshim
