// The kernels of reduce_by_key, over any source of rows.
#pragma once

#include "replacements/primitives/fold.cuh"
#include "replacements/primitives/reduce_by_key.h"

namespace detshim {

template <class A, int N, class Op>
__device__ __forceinline__ Pack<A, N> identity_pack() {
  Pack<A, N> pack;
  for (A& value : pack.at) value = Op::template identity<A>();
  return pack;
}

template <class Op, class A, class T, int N>
__device__ __forceinline__ void combine_into(Pack<A, N>& total, const Pack<T, N>& values) {
  for (int i = 0; i < N; ++i) total.at[i] = Op::combine(total.at[i], static_cast<A>(values.at[i]));
}

// A run is a stretch of positions with one key. The leaf in which a run starts collects it.
// `rows.columns_from<N>(column)` gives a function from a row to its Pack<In, N>.
template <class Op, class In, class Out, int N, class RowKeys, class Rows>
__device__ __forceinline__ void reduce_level(const TreeLevelParams& p, const RowKeys& row_keys,
                                             const Rows& rows, int place = static_cast<int>(blockIdx.x)) {
  using A = Accumulator<Out>;
  using Total = Pack<A, N>;
  constexpr int kWarps = kTreeThreads / kWarp;
  __shared__ Total inherited_totals[kTreeThreads];
  __shared__ unsigned run_stops[kWarps];  // a bit for each thread whose leaf no run passes through

  const int thread = static_cast<int>(threadIdx.x);
  const int lanes = 1 << p.level.lanes_log2;
  const int leaf = thread >> p.level.lanes_log2;
  const int block = place / p.column_tiles;
  const int column = ((place % p.column_tiles) * lanes + (thread & (lanes - 1))) * N;
  const bool has_column = column < p.columns;
  const bool is_last_leaf = thread >= kTreeThreads - lanes;
  const int begin = ((block << p.level.leaves_log2()) + leaf) << p.level.leaf_log2;
  const int end = begin + (1 << p.level.leaf_log2);
  const auto load = rows.template columns_from<N>(column);

  const auto finish_run = [&](std::uint32_t key, const Total& total, bool opens_block, bool closes_block) {
    if (key == kNoKey || !has_column) return;
    if (!p.edge_values || !(opens_block || closes_block)) {
      const std::int64_t elements = (p.keys.range - 1) * p.out_stride + p.columns;
      fold_into<Op>(Target<Out>{p.out, elements, key * p.out_stride + column}, total);
      return;
    }
    A* edges = static_cast<A*>(p.edge_values) + std::int64_t{2} * block * p.columns + column;
    if (opens_block) *reinterpret_cast<Total*>(edges) = total;
    if (closes_block)
      *reinterpret_cast<Total*>(edges + p.columns) = opens_block ? identity_pack<A, N, Op>() : total;
  };

  // The keys on either side of the leaf come with its first ones, to save a wait.
  int wanted[kLeafStep + 2];
  for (int i = 0; i < kLeafStep; ++i) wanted[i] = begin + i;
  wanted[kLeafStep] = max(begin - 1, 0);
  wanted[kLeafStep + 1] = end;
  KeyedRow found[kLeafStep + 2];
  row_keys.read_at(found, wanted, p.level.positions);
  const std::uint32_t key_before = found[kLeafStep].key;
  const std::uint32_t key_after = found[kLeafStep + 1].key;
  KeyedRow items[kLeafStep];
  for (int i = 0; i < kLeafStep; ++i) items[i] = found[i];
  std::uint32_t key = items[0].key;
  bool inherited = leaf > 0 && key_before == key;  // whether the open run began in an earlier leaf
  bool opens_block = leaf == 0;
  if (p.edge_keys && opens_block && column == 0) p.edge_keys[2 * block] = static_cast<std::int32_t>(key);

  Total total = identity_pack<A, N, Op>();
  for (int position = begin;;) {
    Pack<In, N> loaded[kLeafStep] = {};
    std::uint32_t keys[kLeafStep];
#pragma unroll
    for (int i = 0; i < kLeafStep; ++i) {
      keys[i] = items[i].key;
      if (keys[i] != kNoKey && has_column) loaded[i] = load(items[i].row);
    }
    position += kLeafStep;
    if (position < end) row_keys.read(items, position, 1, p.level.positions);
#pragma unroll
    for (int i = 0; i < kLeafStep; ++i) {
      if (keys[i] != key) {
        if (inherited) {
          inherited_totals[thread] = total;
        } else {
          finish_run(key, total, opens_block, false);
        }
        inherited = opens_block = false;
        key = keys[i];
        total = identity_pack<A, N, Op>();
      }
      combine_into<Op>(total, loaded[i]);
    }
    if (position == end) break;
  }
  if (p.edge_keys && is_last_leaf && column == 0) p.edge_keys[2 * block + 1] = static_cast<std::int32_t>(key);

  const bool goes_on = is_last_leaf || key_after == key;
  if (inherited) inherited_totals[thread] = total;
  const unsigned stops = __ballot_sync(kAllLanes, !(inherited && goes_on));
  if (thread % kWarp == 0) run_stops[thread / kWarp] = stops;
  __syncthreads();
  if (inherited || key == kNoKey) return;

  int stop =
      thread;  // a thread of the leaf in which the run ends, or kTreeThreads if it reaches the block's end
  if (goes_on) {
    const int next = (leaf + 1) * lanes;
    stop = kTreeThreads;
#pragma unroll
    for (int warp = kWarps - 1; warp >= 0; --warp) {
      // The shift leaves the bits of the threads from `next` on.
      const unsigned later = run_stops[warp] & __funnelshift_lc(0, kAllLanes, max(next - warp * kWarp, 0));
      if (later) stop = warp * kWarp + __ffs(static_cast<int>(later)) - 1;
    }
    const int limit = min(stop + lanes, kTreeThreads);
#pragma unroll 8
    for (int other = thread + lanes; other < limit; other += lanes)
      combine_into<Op>(total, inherited_totals[other]);
  }
  finish_run(key, total, opens_block, stop == kTreeThreads);
}

// A thread for each output element. Its warp goes through all the keys and hands each thread its rows.
template <class Op, class T, class RowKeys, class Rows>
__device__ __forceinline__ void walk_tree(const TreeWalkParams& p, const RowKeys& keys, const Rows& source) {
  using A = Accumulator<T>;
  const int rows = p.tree.levels[0].positions;
  const int lane = static_cast<int>(threadIdx.x) % kWarp;
  const std::int64_t element = std::int64_t{blockIdx.x} * kTreeThreads + threadIdx.x;
  const auto own_key = static_cast<std::uint32_t>(min(element / p.width, std::int64_t{p.keys.range}));
  const std::uint32_t lowest = __shfl_sync(kAllLanes, own_key, 0);
  const std::uint32_t highest = __shfl_sync(kAllLanes, own_key, kWarp - 1);

  std::uint32_t below_warp = 0;
  const auto for_each_row_of_warp = [&](const auto& visit) {
    for (int start = 0; start < rows; start += kLeafStep * kWarp) {
      KeyedRow items[kLeafStep];
      keys.read(items, start + lane, kWarp, rows);
#pragma unroll
      for (int i = 0; i < kLeafStep; ++i) {
        below_warp += items[i].key < lowest;
        unsigned hits = __ballot_sync(kAllLanes, items[i].key >= lowest && items[i].key <= highest);
        for (; hits; hits &= hits - 1) {
          const int source = __ffs(static_cast<int>(hits)) - 1;
          visit(start + i * kWarp + source, __shfl_sync(kAllLanes, items[i].key, source));
        }
      }
    }
  };

  // Where a sort would have put this key's first row.
  std::uint32_t position = 0;
  if (!p.sorted) {
    for_each_row_of_warp([&](int, std::uint32_t key) { position += key < own_key; });
    for (int other = 0; other < kWarp; ++other) position += __shfl_sync(kAllLanes, below_warp, other);
  }
  TreeWalker<A, Op> walker(p.tree);
  const auto load = source.template columns_from<1>(element % p.width);
  bool has_rows = false;
  for_each_row_of_warp([&](int row, std::uint32_t key) {
    if (key != own_key) return;
    walker.push(p.sorted ? row : position++, static_cast<A>(load(row).at[0]));
    has_rows = true;
  });
  if (has_rows)
    fold_into<Op>(Target<T>{p.out, p.keys.range * p.width, element}, Pack<A, 1>{{walker.finish()}});
}

}  // namespace detshim
