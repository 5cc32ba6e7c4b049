// The kernels that run reduce_by_key and scatter_add on an op's computed rows.
#pragma once

#include "replacements/primitives/reduce_by_key.cuh"
#include "replacements/primitives/scatter_add.cuh"

namespace detshim {

// An op, seen as the primitives see stored keys and values.
template <class T, class Op>
struct RowsOf {
  const Op& op;
  const Keys& window;
  std::int64_t first_row;
  std::int64_t first_column;

  [[nodiscard]] __device__ __forceinline__ std::uint32_t key(int row, int end) const {
    return row < end ? window.key_of(op.template id<T>(first_row + row)) : kNoKey;
  }

  template <int N>
  __device__ __forceinline__ void read_at(KeyedRow (&items)[N], const int (&rows)[N], int end) const {
    for (int i = 0; i < N; ++i) items[i] = {key(rows[i], end), static_cast<std::uint32_t>(rows[i])};
  }

  template <int N>
  __device__ __forceinline__ void read(KeyedRow (&items)[N], int start, int step, int end) const {
    int rows[N];
    for (int i = 0; i < N; ++i) rows[i] = start + i * step;
    read_at(items, rows, end);
  }

  template <int N>
  [[nodiscard]] __device__ __forceinline__ auto columns_from(std::int64_t column) const {
    return [=, this](std::int64_t row) {
      return op.template load<T, N>(first_row + row, first_column + column);
    };
  }

  [[nodiscard]] __device__ __forceinline__ auto elements(scatter::Width width) const {
    return [=, this](int element) {
      const int row = width.divide(element);
      return columns_from<1>(element - row * width.value)(row).at[0];
    };
  }

  __device__ __forceinline__ void store_keys(const StoreKeysParams& p) const {
    const int row = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (row < p.rows) p.out[row] = key(row, p.rows);
  }
};

// Sorted ids may have any range, so there a thread takes the run that starts at its row, if one does.
template <class Combine, class T, class Op, class Rows>
__device__ __forceinline__ void walk_rows(const TreeWalkParams& p, const Rows& rows) {
  if constexpr (kHasSortedIds<Op>) {
    const int count = p.tree.levels[0].positions;
    const std::int64_t element = std::int64_t{blockIdx.x} * kTreeThreads + threadIdx.x;
    int row = static_cast<int>(element / p.width);
    const std::uint32_t key = rows.key(row, count);
    if (key == kNoKey || (row > 0 && rows.key(row - 1, count) == key)) return;
    TreeWalker<Accumulator<T>, Combine> walker(p.tree);
    const auto load = rows.template columns_from<1>(element % p.width);
    for (; rows.key(row, count) == key; ++row) walker.push(row, load(row).at[0]);
    fold_into<Combine>(Target<T>{p.out, p.keys.range * p.width, key * p.width + element % p.width},
                       Pack<Accumulator<T>, 1>{{walker.finish()}});
  } else {
    walk_tree<Combine, T>(p, rows, rows);
  }
}

#define DETSHIM_COMPUTED_KERNEL(name, Op, T, Params, threads, ...)                                   \
  extern "C" __global__ void __launch_bounds__(threads, 2)                                           \
      detshim_##name(const __grid_constant__ WithOrigin<Params> at, const __grid_constant__ Op op) { \
    using Out [[maybe_unused]] = Op::Out<T>;                                                         \
    const Params& p = at.params;                                                                     \
    const RowsOf<T, Op> rows{op, p.keys, at.first_row, at.first_column};                             \
    __VA_ARGS__;                                                                                     \
  }

// For an op that is never aligned.
#define DETSHIM_COMPUTED_SINGLE_KERNELS(name, Op, T)                                                        \
  DETSHIM_COMPUTED_KERNEL(name##_##T##_keys, Op, T, StoreKeysParams, kStoreKeysThreads, rows.store_keys(p)) \
  DETSHIM_COMPUTED_KERNEL(name##_##T##_single, Op, T, TreeLevelParams, kTreeThreads,                        \
                          reduce_level<Sum, Accumulator<Out>, Out, 1>(p, p.keys, rows))                     \
  DETSHIM_COMPUTED_KERNEL(name##_##T##_walk, Op, T, TreeWalkParams, kTreeThreads,                           \
                          walk_rows<Sum, Out, Op>(p, rows))

// Products are rare, so they have no packed kernel.
#define DETSHIM_COMPUTED_PRODUCT_KERNELS(name, Op, T)                                       \
  DETSHIM_COMPUTED_KERNEL(name##_##T##_prod_single, Op, T, TreeLevelParams, kTreeThreads,   \
                          reduce_level<Product, Accumulator<Out>, Out, 1>(p, p.keys, rows)) \
  DETSHIM_COMPUTED_KERNEL(name##_##T##_prod_walk, Op, T, TreeWalkParams, kTreeThreads,      \
                          walk_tree<Product, Out>(p, rows, rows))

// All that f64 needs, because scatter_add does not take it.
#define DETSHIM_COMPUTED_TREE_KERNELS(name, Op, T)                                   \
  DETSHIM_COMPUTED_SINGLE_KERNELS(name, Op, T)                                       \
  DETSHIM_COMPUTED_KERNEL(name##_##T##_packed, Op, T, TreeLevelParams, kTreeThreads, \
                          reduce_level<Sum, Accumulator<Out>, Out, kVectorLength<Out>>(p, p.keys, rows))

#define DETSHIM_COMPUTED_SCATTER_KERNELS(name, Op, T)                                    \
  DETSHIM_COMPUTED_KERNEL(name##_##T##_tiles, Op, T, scatter::Params, scatter::kThreads, \
                          scatter::sum_tile(p, rows, rows.elements(p.width)))            \
  DETSHIM_COMPUTED_KERNEL(name##_##T##_alone, Op, T, scatter::Params, scatter::kThreads, \
                          scatter::sum_bucket_alone<Out>(p, rows, rows.elements(p.width)))

#define DETSHIM_COMPUTED_ROW_KERNELS(name, Op, T) \
  DETSHIM_COMPUTED_TREE_KERNELS(name, Op, T) DETSHIM_COMPUTED_SCATTER_KERNELS(name, Op, T)

}  // namespace detshim
