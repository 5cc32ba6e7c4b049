#include "replacements/primitives/fold.cuh"
#include "replacements/primitives/row_reduce.h"

namespace detshim {
namespace {

struct SumExp : Sum {};

template <class Op, class T, class A>
__device__ __forceinline__ void store_total(const RowReduce& job, std::int64_t row, A total) {
  const Target<T> target{job.out, job.rows, row};
  if (!job.overwrite) return fold_with_subnormals<Op>(target, total);
  // An empty sum is positive zero.
  const A start = Op::template identity<A>() + A(0);
  *target.address() = static_cast<T>(Op::combine(start, total));
}

// The total is valid in thread 0. Not CUB's reduction, whose order may change between CUB releases.
template <class Op, class A>
__device__ __forceinline__ A reduce_block(A value) {
  __shared__ A warp_totals[kRowReduceThreads / kWarp];
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = Op::combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  if (threadIdx.x % kWarp == 0) warp_totals[threadIdx.x / kWarp] = value;
  __syncthreads();
  for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp) value = Op::combine(value, warp_totals[warp]);
  __syncthreads();
  return value;
}

template <class Op, class T, int N>
__device__ __forceinline__ Accumulator<T> reduce_chunk(const RowReduceParams& p, std::int64_t row,
                                                       int chunk) {
  using A = Accumulator<T>;
  constexpr int kInFlight = N == 1 ? 8 : 4;
  const std::int64_t first = chunk * p.chunk_packs + threadIdx.x;
  std::int64_t left = min((chunk + 1) * p.chunk_packs, p.row_packs * p.job.planes) - first;
  Pack<A, N> totals;
  for (A& total : totals.at) total = Op::template identity<A>();

  if (left > 0) {
    // Steps through planes by adding, because dividing for each load would cost more than the load.
    const std::int64_t plane_packs = p.job.rows * p.row_packs;
    std::int64_t in_row = first;
    std::int64_t at = row * p.row_packs + first;
    std::int64_t row_step = blockDim.x;
    std::int64_t step = blockDim.x;
    if (p.job.planes > 1) {
      in_row = first % p.row_packs;
      at = first / p.row_packs * plane_packs + row * p.row_packs + in_row;
      row_step = blockDim.x % p.row_packs;
      step = blockDim.x / p.row_packs * plane_packs + row_step;
    }
    for (; left > 0; left -= std::int64_t{kInFlight} * blockDim.x) {
      Pack<T, N> loaded[kInFlight] = {};
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const T* address = static_cast<const T*>(p.job.data) + at * N;
        if (left > i * blockDim.x) {
          if (N == 1 || p.aligned) {
            loaded[i] = load_pack<N>(address);
          } else {
            for (int j = 0; j < N; ++j) loaded[i].at[j] = address[j];
          }
        }
        at += step;
        in_row += row_step;
        if (in_row >= p.row_packs) {
          in_row -= p.row_packs;
          at += plane_packs - p.row_packs;
        }
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (left <= i * blockDim.x) break;
        for (int j = 0; j < N; ++j) {
          const auto value = static_cast<A>(loaded[i].at[j]);
          totals.at[j] = Op::combine(totals.at[j], std::is_same_v<Op, SumExp> ? exp(value) : value);
        }
      }
    }
  }
  for (int half = N / 2; half > 0; half /= 2) {
    for (int j = 0; j < half; ++j) totals.at[j] = Op::combine(totals.at[j], totals.at[j + half]);
  }
  return reduce_block<Op>(totals.at[0]);
}

template <class Op, class T, int N>
__device__ __forceinline__ void reduce_rows(const RowReduceParams& p) {
  using A = Accumulator<T>;
  const auto rows = static_cast<unsigned>(p.job.rows);
  const int first = static_cast<int>(blockIdx.x / rows);
  A total = Op::template identity<A>();
  for (int chunk = first; chunk < (p.partials ? first + 1 : p.chunks); ++chunk) {
    total = Op::combine(total, reduce_chunk<Op, T, N>(p, blockIdx.x % rows, chunk));
  }
  if (threadIdx.x != 0) return;
  if (p.partials) {
    static_cast<A*>(p.partials)[blockIdx.x] = total;
  } else {
    store_total<Op, T>(p.job, blockIdx.x, total);
  }
}

template <class Op, class T>
__device__ __forceinline__ void combine_chunks(const RowReduceParams& p) {
  using A = Accumulator<T>;
  // All warps load their chunks at once, and then hand the totals on from one to the next.
  __shared__ A totals[kWarp];
  const int warp = static_cast<int>(threadIdx.x / kWarp);
  const int warps = static_cast<int>(blockDim.x / kWarp);
  const std::int64_t row = std::int64_t{blockIdx.x} * kWarp + threadIdx.x % kWarp;
  const A* partials = static_cast<const A*>(p.partials) + min(row, p.job.rows - 1);
  A& total = totals[threadIdx.x % kWarp];
  if (warp == 0) total = Op::template identity<A>();
  for (int start = 0; start < p.chunks; start += warps * kChunksInWarp) {
    const int first = start + warp * kChunksInWarp;
    A loaded[kChunksInWarp];
    for (int i = 0; i < kChunksInWarp; ++i) {
      loaded[i] = first + i < p.chunks ? partials[(first + i) * p.job.rows] : Op::template identity<A>();
    }
    for (int turn = 0; turn < warps; ++turn) {
      if (turn == warp) {
        A sum = total;
        for (const A value : loaded) sum = Op::combine(sum, value);
        total = sum;
      }
      __syncthreads();
    }
  }
  if (warp == 0 && row < p.job.rows) store_total<Op, T>(p.job, row, total);
}

}  // namespace

#define DETSHIM_ROW_KERNEL(T, op, variant, ...)                                              \
  extern "C" __global__ void __launch_bounds__(kRowReduceThreads, 4)                         \
      detshim_row_reduce_##T##_##op##_##variant(const __grid_constant__ RowReduceParams p) { \
    __VA_ARGS__(p);                                                                          \
  }
#define DETSHIM_ROW_FORMS(T, op, Op)                                      \
  DETSHIM_ROW_KERNEL(T, op, single, reduce_rows<Op, T, 1>)                \
  DETSHIM_ROW_KERNEL(T, op, packed, reduce_rows<Op, T, kVectorLength<T>>) \
  DETSHIM_ROW_KERNEL(T, op, finish, combine_chunks<Op, T>)
#define DETSHIM_ROW_KERNELS(T) \
  DETSHIM_ROW_FORMS(T, sum, Sum) DETSHIM_ROW_FORMS(T, sum_exp, SumExp) DETSHIM_ROW_FORMS(T, max, Max)

DETSHIM_FOR_EACH_REAL(DETSHIM_ROW_KERNELS)

}  // namespace detshim
