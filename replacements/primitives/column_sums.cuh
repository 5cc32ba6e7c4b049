// The kernel of column_sums, for any op.
#pragma once

#include "replacements/primitives/column_sums.h"
#include "replacements/primitives/fold.cuh"

namespace detshim {

template <class T, class Op, class A, int N>
__device__ __forceinline__ void sum_share(const ColumnSumsParams& p, const Op& op, unsigned column,
                                          const Share& share, A (&sums)[N]) {
  for (A& sum : sums) sum = Sum::identity<A>();
  if (column < p.columns)
    op.template add_terms<T>(column, share, [&](int i, A a, A b, bool counts = true) {
      const A sum = fused(a, b, sums[i]);
      sums[i] = counts ? sum : sums[i];
    });
}

template <class Op>
__device__ __forceinline__ auto outputs_of(const Op& op, unsigned column) {
  if constexpr (requires { op.outputs(column); }) {
    return op.outputs(column);
  } else {
    return [&op, column](int i) { return op.output(column, i); };
  }
}

// For a thread that has a whole column to itself.
template <class Out, class Op, class A, int N>
__device__ __forceinline__ void add_to_outputs(const ColumnSumsParams& p, const Op& op, unsigned column,
                                               const A (&sums)[N]) {
  constexpr int kRun = Op::kRun;
  const auto output = outputs_of(op, column);
#pragma unroll
  for (int i = 0; i < N; i += kRun) {
    Pack<A, kRun> run;
    int length = 0;
    bool has_terms = false;
    for (int j = 0; j < kRun; ++j) {
      run.at[j] = sums[i + j];
      has_terms = has_terms || run.at[j] != 0 || !signbit(run.at[j]);
      length += output(i + j) != kNoId ? 1 : 0;
    }
    if (length == 0 || !has_terms) continue;
    const Target<Out> target{p.out, p.outputs, output(i)};
    if (length == kRun &&
        reinterpret_cast<std::uintptr_t>(target.address()) % alignof(Pack<Out, kRun>) == 0) {
      fold_into<Sum>(target, run);
      continue;
    }
#pragma unroll
    for (int j = 0; j < kRun; ++j) {
      if (j < length) fold_into<Sum>(Target<Out>{p.out, p.outputs, target.at + j}, Pack<A, 1>{{run.at[j]}});
    }
  }
}

template <class T, class Op>
__device__ __forceinline__ void sum_columns(const ColumnSumsParams& p, const Op& op) {
  using Out = Op::template Out<T>;
  using A = Accumulator<Out>;
  constexpr int kOutputs = Op::kOutputs;
  constexpr int kWarps = kColumnThreads / kWarp;
  __shared__ A of_warp[kWarps][kOutputs][kWarp];
  __shared__ A totals[kOutputs][kWarp];
  const int lanes = 1 << p.lanes_log2;
  const int warp = static_cast<int>(threadIdx.x / kWarp);
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const unsigned first_column = blockIdx.x % p.column_blocks << p.lanes_log2;
  const unsigned column = first_column + (threadIdx.x & (lanes - 1));
  const unsigned first = blockIdx.x / p.column_blocks;
  const unsigned end = p.partials ? first + 1 : p.chunks;
  Share share{first, p.chunks, threadIdx.x >> p.lanes_log2,
              static_cast<unsigned>(kColumnThreads) >> p.lanes_log2};

#pragma unroll 1
  for (; share.chunk < end; ++share.chunk) {
    A sums[kOutputs];
    sum_share<T>(p, op, column, share, sums);
    if (share.turns == 1) {
      if (column < p.columns) add_to_outputs<Out>(p, op, column, sums);
      return;
    }
#pragma unroll 1
    for (int distance = kWarp / 2; distance >= lanes; distance /= 2) {
      for (A& sum : sums) sum = Sum::combine(sum, __shfl_xor_sync(kAllLanes, sum, distance));
    }
    __syncthreads();
    for (int i = 0; i < kOutputs; ++i) of_warp[warp][i][lane] = sums[i];
    __syncthreads();
    // From here on a thread has one output of one of the block's columns at a time.
#pragma unroll 1
    for (int item = static_cast<int>(threadIdx.x); item < kOutputs * lanes; item += kColumnThreads) {
      const int i = item >> p.lanes_log2;
      const int place = item & (lanes - 1);
      A sum = of_warp[0][i][place];
      for (int other = 1; other < kWarps; ++other) sum = Sum::combine(sum, of_warp[other][i][place]);
      totals[i][place] = sum = share.chunk > first ? Sum::combine(totals[i][place], sum) : sum;
      const bool is_last = share.chunk + 1 == end && first_column + place < p.columns;
      const std::int64_t output = is_last ? op.output(first_column + place, i) : kNoId;
      if (output == kNoId) continue;
      if (p.partials) {
        static_cast<A*>(p.partials)[first * p.outputs + output] = sum;
      } else {
        fold_with_subnormals<Sum>(Target<Out>{p.out, p.outputs, output}, sum);
      }
    }
  }
}

#define DETSHIM_COLUMN_SUM_KERNEL(name, Op, T)                                                          \
  extern "C" __global__ void __launch_bounds__(kColumnThreads, 2)                                       \
      detshim_##name##_##T(const __grid_constant__ ColumnSumsParams p, const __grid_constant__ Op op) { \
    sum_columns<T>(p, op);                                                                              \
  }

}  // namespace detshim
