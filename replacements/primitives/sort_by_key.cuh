// The parts of the sort that run inside one block.
#pragma once

#include <cub/block/block_radix_rank.cuh>

#include "base/element.cuh"
#include "replacements/primitives/sort_by_key.h"

namespace detshim::sort {

using Rank = cub::BlockRadixRankMatchEarlyCounts<kThreads, kDigitBits, false>;

struct DigitOf {
  int shift;
  std::uint32_t mask;
  [[nodiscard]] __device__ std::uint32_t Digit(std::uint32_t key) const { return (key >> shift) & mask; }
};

// For the first kernel that sees the keys.
template <int N>
__device__ __forceinline__ void read_and_check(const Keys& keys, KeyedRow (&items)[N], int start, int step,
                                               int end) {
  keys.read(items, start, step, end);
  if (!keys.is_checked) return;
  std::uint32_t greatest = 0;
  for (int i = 0; i < N; ++i) greatest = max(greatest, start + i * step < end ? items[i].key : 0);
  is_in_bounds(greatest, keys.range);
}

// A warp takes consecutive rows, a row for each lane in turn: the order in which CUB ranks them.
template <int kTileItems>
__device__ __forceinline__ int first_in_tile() {
  const int thread = static_cast<int>(threadIdx.x);
  return thread / kWarp * kWarp * kTileItems + thread % kWarp;
}

template <int kTileItems>
union Tile {
  Rank::TempStorage rank;
  KeyedRow ranked[kThreads * kTileItems];

  // Threads that each go through a stretch of positions would otherwise all use one bank.
  __device__ KeyedRow& operator[](int position) { return ranked[position ^ (position >> 4 & 15)]; }
};

// Leaves the block's items in `tile`, ordered by one digit. Returns where the digit `threadIdx.x` starts.
template <int kTileItems, int kRoom>
__device__ __forceinline__ int order_by_digit(const KeyedRow (&items)[kTileItems], DigitOf digit_of,
                                              Tile<kRoom>& tile) {
  std::uint32_t keys[kTileItems];
  for (int i = 0; i < kTileItems; ++i) keys[i] = items[i].key;
  int ranks[kTileItems];
  int digit_start[1];
  Rank(tile.rank).RankKeys(keys, ranks, digit_of, digit_start);
  __syncthreads();
  for (int i = 0; i < kTileItems; ++i) tile[ranks[i]] = items[i];
  return digit_start[0];
}

template <int kTileItems>
__device__ __forceinline__ void sort_tile(const Keys& keys, int count, Tile<kLongTileItems>& tile) {
  const int first = first_in_tile<kTileItems>();
  KeyedRow items[kTileItems];
  read_and_check(keys, items, first, kWarp, count);
  for (int shift = 0;;) {
    order_by_digit(items, {shift, kDigits - 1}, tile);
    __syncthreads();
    shift += kDigitBits;
    // kNoKey's digits must outrank every key's, so it is the range that counts and not the last key.
    if (std::uint64_t{keys.range} >> shift == 0) return;
    for (int i = 0; i < kTileItems; ++i) items[i] = tile[first + i * kWarp];
    __syncthreads();
  }
}

// sort_by_key() for up to kMaxBlockRows rows.
__device__ __forceinline__ Tile<kLongTileItems>& sort_in_block(const Keys& keys, int count) {
  __shared__ Tile<kLongTileItems> tile;
  if (count <= kThreads * kShortTileItems) {
    sort_tile<kShortTileItems>(keys, count, tile);
  } else if (count <= kThreads * 2 * kShortTileItems) {
    sort_tile<2 * kShortTileItems>(keys, count, tile);
  } else {
    sort_tile<kLongTileItems>(keys, count, tile);
  }
  return tile;
}

}  // namespace detshim::sort
