// The kernels of scatter_add that read the terms, over any source of rows.
#pragma once

#include <cub/block/block_scan.cuh>

#include "replacements/primitives/fold.cuh"
#include "replacements/primitives/scatter_add.h"

namespace detshim::scatter {

using namespace fixed_point;
using Scan = cub::BlockScan<int, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;

inline constexpr int kItems = kTile / kThreads;

// Fixed-point sums in shared memory. Every term is first noted and, after a barrier, added.
template <int N>
struct SharedSums {
  std::int32_t scale[N];
  std::int32_t high[N];
  std::int32_t low[N];

  __device__ void reset(int at) {
    scale[at] = kNoTerms;
    high[at] = low[at] = 0;
  }
  __device__ void note(std::uint32_t at, float term) { atomicMax(&scale[at], scale_of(term)); }
  __device__ void add(std::uint32_t at, float term) {
    const Limbs limbs = to_limbs(term, scale[at]);
    atomicAdd(&high[at], limbs.high);
    atomicAdd(&low[at], limbs.low);
  }
  [[nodiscard]] __device__ float total(int at) const { return to_float({high[at], low[at]}, scale[at]); }
};

// A thread's share of a tile.
struct Terms {
  std::uint32_t outputs[kItems];  // or kNoKey
  float values[kItems];
};

__device__ __forceinline__ int place_of(int item) { return item * kThreads + static_cast<int>(threadIdx.x); }

template <class RowKeys, class ValueOf>
__device__ __forceinline__ Terms read_tile(const Params& p, const RowKeys& keys, const ValueOf& value_of,
                                           int tile) {
  decltype(value_of(0)) values[kItems];
  int rows[kItems];
  for (int i = 0; i < kItems; ++i) {
    const int element = tile * kTile + place_of(i);
    values[i] = value_of(min(element, p.rows * p.width.value - 1));
    rows[i] = p.width.divide(element);
  }
  KeyedRow keyed[kItems];
  keys.read_at(keyed, rows, p.rows);
  Terms terms;
  for (int i = 0; i < kItems; ++i) {
    const std::uint32_t output = (keyed[i].key - rows[i]) * p.width.value + tile * kTile + place_of(i);
    terms.outputs[i] = keyed[i].key == kNoKey ? kNoKey : output;
    terms.values[i] = static_cast<float>(values[i]);
  }
  return terms;
}

// Picks, for each output, the place of one of its terms. Which one does not show in the sum.
struct Election {
  static constexpr int kCellsLog2 = 13;
  static_assert(kTile <= 1 << kCellsLog2);

  std::uint32_t cells[1 << kCellsLog2];

  // The hash is one to one. Its top bits choose a cell, which holds the other bits and a place. Outputs that
  // lose their cell to another try again under a new hash. A leader from kTile on is still to be found.
  __device__ __forceinline__ bool vote(const Terms& terms, std::uint32_t factor,
                                       std::uint32_t (&leaders)[kItems]) {
    for (int i = 0; i < kItems; ++i) {
      const std::uint32_t hash = terms.outputs[i] * factor;
      exchange_if(leaders[i] >= kTile, &cells[hash >> (32 - kCellsLog2)], (hash << kCellsLog2) + place_of(i));
    }
    __syncthreads();
    std::uint32_t all = 0;
    for (int i = 0; i < kItems; ++i) {
      const std::uint32_t hash = terms.outputs[i] * factor;
      if (leaders[i] >= kTile) leaders[i] = cells[hash >> (32 - kCellsLog2)] - (hash << kCellsLog2);
      all |= leaders[i];
    }
    return __syncthreads_and(all < kTile ? 1 : 0) != 0;
  }

  __device__ __forceinline__ void run(const Terms& terms, std::uint32_t (&leaders)[kItems]) {
    for (std::uint32_t& leader : leaders) leader = kTile;
    for (std::uint32_t factor = 0x9e3779b1; !vote(terms, factor, leaders);) factor *= 0x2c9277b5;
  }

  // The compiler would branch around atomicExch, which costs more than the exchange.
  __device__ __forceinline__ static void exchange_if(bool wanted, std::uint32_t* cell, std::uint32_t value) {
    asm volatile(
        "{ .reg .pred p; .reg .b32 old; setp.ne.u32 p, %0, 0; @p atom.shared.exch.b32 old, [%1], %2; }" ::"r"(
            wanted ? 1 : 0),
        "r"(static_cast<std::uint32_t>(__cvta_generic_to_shared(cell))), "r"(value)
        : "memory");
  }
};

// Leaves one term for each output: the sum of all that it had.
__device__ __forceinline__ void merge_into_leaders(SharedSums<kTile>& sums,
                                                   const std::uint32_t (&leaders)[kItems], Terms& terms) {
  for (int i = 0; i < kItems; ++i) sums.reset(place_of(i));
  __syncthreads();
  for (int i = 0; i < kItems; ++i) sums.note(leaders[i], terms.values[i]);
  __syncthreads();
  for (int i = 0; i < kItems; ++i) sums.add(leaders[i], terms.values[i]);
  __syncthreads();
  for (int i = 0; i < kItems; ++i) {
    if (leaders[i] != place_of(i)) terms.outputs[i] = kNoKey;
    terms.values[i] = sums.total(place_of(i));
  }
  __syncthreads();
}

// Writes a tile's sums to scratch, bucket by bucket. Going through shared memory fills whole sectors.
struct Partition {
  static constexpr int kBucketsInThread = (1 << kMaxBucketsLog2) / kThreads;

  TileSum staged[kTile];
  alignas(kVectorBytes) int starts[1 << kMaxBucketsLog2];
  Scan::TempStorage scan;

  __device__ __forceinline__ void run(const Params& p, const Terms& terms) {
    const int first = static_cast<int>(threadIdx.x) * kBucketsInThread;
    for (int i = 0; i < kBucketsInThread; ++i) starts[first + i] = 0;
    __syncthreads();
    std::uint32_t buckets[kItems];
    int ranks[kItems] = {};
    for (int i = 0; i < kItems; ++i) {
      buckets[i] = p.buckets.bucket_of(terms.outputs[i]);
      if (terms.outputs[i] != kNoKey) ranks[i] = atomicAdd(&starts[buckets[i]], 1);
    }
    __syncthreads();
    int counts[kBucketsInThread];
    for (int i = 0; i < kBucketsInThread; ++i) counts[i] = starts[first + i];
    int total = 0;
    Scan(scan).ExclusiveSum(counts, counts, total);
    for (int i = 0; i < kBucketsInThread; ++i) starts[first + i] = counts[i];
    __syncthreads();
    for (int i = 0; i < kItems; ++i) {
      const TileSum sum{p.buckets.slot_of(terms.outputs[i]), terms.values[i]};
      if (terms.outputs[i] != kNoKey) staged[starts[buckets[i]] + ranks[i]] = sum;
    }
#pragma unroll 1
    for (int bucket = place_of(0); bucket < p.buckets.count(); bucket += kThreads) {
      const int end = bucket + 1 < p.buckets.count() ? starts[bucket + 1] : total;
      p.ends[(blockIdx.x << p.buckets.log2) + bucket] = static_cast<std::uint16_t>(end);
    }
    __syncthreads();
    TileSum* sums = p.sums + std::size_t{blockIdx.x} * kTile + threadIdx.x;
    for (int i = 0; i < kItems; ++i) {
      if (place_of(i) < total) sums[std::ptrdiff_t{i} * kThreads] = staged[place_of(i)];
    }
  }
};

template <class... Source>
__device__ __forceinline__ void sum_tile(const Params& p, const Source&... source) {
  __shared__ union {
    Election election;
    SharedSums<kTile> sums;
    Partition partition;
  } shared;
  Terms terms = read_tile(p, source..., static_cast<int>(blockIdx.x));
  std::uint32_t leaders[kItems];
  shared.election.run(terms, leaders);
  merge_into_leaders(shared.sums, leaders, terms);
  shared.partition.run(p, terms);
}

template <class T>
__device__ __forceinline__ void add_to_output(const Params& p, int slot, float total) {
  const Target<T> target{p.out, std::int64_t{p.keys.range} * p.width.value,
                         p.buckets.output_at(blockIdx.x, slot)};
  fold_into<Sum>(target, Pack<float, 1>{{total}});
}

// The same sums with no scratch: each block goes through every tile, twice, for its own bucket's terms.
template <class T, class... Source>
__device__ __forceinline__ void sum_bucket_alone(const Params& p, const Source&... source) {
  constexpr int kSlotsInThread = kSlots / kThreads;
  __shared__ SharedSums<kSlots> in_tile;
  std::int32_t scales[kSlotsInThread] = {};
  Limbs totals[kSlotsInThread];
  for (int step = 0; step < 2 * p.tiles; ++step) {
    const Terms terms = read_tile(p, source..., step % p.tiles);
    const auto for_each_term = [&](const auto& visit) {
      for (int i = 0; i < kItems; ++i) {
        const std::uint32_t output = terms.outputs[i];
        if (output != kNoKey && p.buckets.bucket_of(output) == blockIdx.x) {
          visit(p.buckets.slot_of(output), terms.values[i]);
        }
      }
      __syncthreads();
    };
    for (int i = 0; i < kSlotsInThread; ++i) in_tile.reset(place_of(i));
    __syncthreads();
    for_each_term([&](std::uint32_t slot, float value) { in_tile.note(slot, value); });
    for_each_term([&](std::uint32_t slot, float value) { in_tile.add(slot, value); });
    for (int i = 0; i < kSlotsInThread; ++i) {
      if (in_tile.scale[place_of(i)] == kNoTerms) continue;
      const float sum = in_tile.total(place_of(i));
      scales[i] = max(scales[i], scale_of(sum));
      if (step >= p.tiles) totals[i] += to_limbs(sum, scales[i]);
    }
  }
  for (int i = 0; i < kSlotsInThread; ++i) {
    if (scales[i] != kNoTerms) add_to_output<T>(p, place_of(i), to_float(totals[i], scales[i]));
  }
}

}  // namespace detshim::scatter
