#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>

#include "replacements/primitives/sort_by_key.cuh"

namespace detshim::sort {
namespace {

static_assert(kThreads == kDigits, "each thread looks after one digit");

template <int kTileItems>
__device__ __forceinline__ int first_row() {
  return static_cast<int>(blockIdx.x) * kThreads * kTileItems + first_in_tile<kTileItems>();
}

template <int kTileItems>
__device__ __forceinline__ void count_digits(const PassParams& p) {
  __shared__ int counts[kDigits];
  counts[threadIdx.x] = 0;
  KeyedRow items[kTileItems];
  read_and_check(p.keys, items, first_row<kTileItems>(), kWarp, p.count);
  __syncthreads();
  // The last tile's padding is counted under the highest digit, which moves no offset.
  for (const KeyedRow& item : items) atomicAdd(&counts[DigitOf{p.shift, p.mask}.Digit(item.key)], 1);
  __syncthreads();
  if (threadIdx.x > p.mask) return;
  p.tile_counts[blockIdx.x * kDigits + threadIdx.x] = counts[threadIdx.x];
  atomicAdd(&p.group_counts[blockIdx.x / kGroupTiles * kDigits + threadIdx.x], counts[threadIdx.x]);
}

template <int kTileItems>
__device__ __forceinline__ void scatter_by_digit(const PassParams& p) {
  constexpr int kTile = kThreads * kTileItems;
  using Scan = cub::BlockScan<int, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Tile<kTileItems> shared;
  __shared__ Scan::TempStorage scan;
  __shared__ int destination[kDigits];
  const int thread = static_cast<int>(threadIdx.x);
  const int tile = static_cast<int>(blockIdx.x);
  const DigitOf digit_of{p.shift, p.mask};

  KeyedRow items[kTileItems];
  p.keys.read(items, first_row<kTileItems>(), kWarp, p.count);

  int total = 0;
  int in_earlier_tiles = 0;
  if (threadIdx.x <= p.mask) {
    const int group = tile / kGroupTiles;
    const int groups = static_cast<int>(ceil_div(gridDim.x, kGroupTiles));
#pragma unroll
    for (int i = 0; i < kGroupTiles - 1; ++i) {
      const int other = group * kGroupTiles + i;
      in_earlier_tiles += other < tile ? p.tile_counts[other * kDigits + thread] : 0;
    }
#pragma unroll 16
    for (int other = 0; other < groups; ++other) {
      const int count = p.group_counts[other * kDigits + thread];
      total += count;
      in_earlier_tiles += other < group ? count : 0;
    }
  }
  int in_lower_digits = 0;
  Scan(scan).ExclusiveSum(total, in_lower_digits);

  // Going through shared memory makes neighbouring lanes write neighbouring rows.
  destination[thread] = in_lower_digits + in_earlier_tiles - order_by_digit(items, digit_of, shared);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kTileItems; ++i) {
    const int rank = i * kThreads + thread;
    const KeyedRow item = shared[rank];
    if (tile * kTile + rank < p.count) p.out[destination[digit_of.Digit(item.key)] + rank] = item;
  }
}

}  // namespace

extern "C" __global__ void __launch_bounds__(kCountingThreads) detshim_sort_by_counting(const RunParams p) {
  constexpr int kWarps = kCountingThreads / kWarp;
  constexpr int kItems = kCountingMaxRows / kCountingThreads;
  __shared__ alignas(kVectorBytes) std::uint32_t keys[kCountingMaxRows];
  __shared__ int before[kWarp];
  const int thread = static_cast<int>(threadIdx.x);
  const int lane = thread % kWarp;
  const int own_group = static_cast<int>(blockIdx.x);
  KeyedRow items[kItems];
  read_and_check(p.keys, items, thread, kCountingThreads, p.count);
  // Keys stay below 2^31, so the top bit of a difference compares them.
  for (int i = 0; i < kItems; ++i) keys[i * kCountingThreads + thread] = min(items[i].key, p.keys.range);
  if (thread < kWarp) before[thread] = 0;
  if (own_group == 0 && thread == 0) *p.zero = 0;
  __syncthreads();

  const int row = own_group * kWarp + lane;
  const std::uint32_t key = keys[row];
  std::uint32_t count = 0;
  for (int group = thread / kWarp; group * kWarp < p.count; group += kWarps) {
    const std::uint32_t bound = group < own_group ? key + 1 : key;
#pragma unroll
    for (int i = 0; i < kWarp; ++i) count += (keys[group * kWarp + i] - bound) >> 31;
  }
  atomicAdd(&before[lane], static_cast<int>(count));
  __syncthreads();
  if (thread >= kWarp) return;
  const int equal_in_group = __popc(__match_any_sync(kAllLanes, key) & ((1U << lane) - 1));
  if (row < p.count) p.out[before[lane] + equal_in_group] = {key, static_cast<std::uint32_t>(row)};
}

extern "C" __global__ void __launch_bounds__(kThreads) detshim_sort_runs(const RunParams p) {
  using Sort = cub::BlockRadixSort<std::uint32_t, kThreads, kRunItems, std::uint32_t, kRunDigitBits>;
  __shared__ Sort::TempStorage storage;
  const int thread = static_cast<int>(threadIdx.x);
  const int start = static_cast<int>(blockIdx.x) * kRun;
  if (start == 0 && thread == 0) *p.zero = 0;
  KeyedRow items[kRunItems];
  read_and_check(p.keys, items, start + thread * kRunItems, 1, p.count);
  std::uint32_t keys[kRunItems];
  std::uint32_t rows[kRunItems];
  for (int i = 0; i < kRunItems; ++i) {
    keys[i] = min(items[i].key, p.keys.range);  // so that sort_merge can add 1
    rows[i] = items[i].row;
  }
  Sort(storage).SortBlockedToStriped(keys, rows, 0, p.bits);
  for (int i = 0; i < kRunItems; ++i) {
    const int position = start + i * kThreads + thread;
    if (position < p.count) p.out[position] = {keys[i], rows[i]};
  }
}

// A row's final place is the number of rows before it, summed over all runs.
extern "C" __global__ void __launch_bounds__(kThreads) detshim_sort_merge(const MergeParams p) {
  constexpr int kWarps = kThreads / kWarp;
  constexpr int kSearches = 2;
  __shared__ int before[kWarps][kMergeRows];
  const int lane = static_cast<int>(threadIdx.x) % kWarp;
  const int warp = static_cast<int>(threadIdx.x) / kWarp;
  const int position = static_cast<int>(blockIdx.x) * kMergeRows + lane;
  const KeyedRow item = p.runs[min(position, p.count - 1)];

  int total = 0;
  for (int first_run = warp; first_run * kRun < p.count; first_run += kSearches * kWarps) {
    // Binary searches, side by side so that their loads overlap. They count up to kRun - 1 rows, and a last
    // step of 1 counts the last row.
    int starts[kSearches];
    int found[kSearches];
    for (int i = 0; i < kSearches; ++i) found[i] = starts[i] = (first_run + i * kWarps) * kRun;
#pragma unroll
    for (int round = 1; round <= kRunLog2 + 1; ++round) {
      const int step = max(kRun >> round, 1);
      for (int& next : found) {
        const int probe = next + step - 1;
        const std::uint32_t key = probe < p.count ? p.runs[probe].key : kNoKey;
        next += key < item.key + (probe < position ? 1 : 0) ? step : 0;
      }
    }
    for (int i = 0; i < kSearches; ++i) total += found[i] - starts[i];
  }
  before[warp][lane] = total;
  __syncthreads();
  if (warp != 0 || position >= p.count) return;
  for (int other = 1; other < kWarps; ++other) total += before[other][lane];
  p.out[total] = item;
}

#define DETSHIM_PASS_KERNELS(tile, items)                                 \
  extern "C" __global__ void __launch_bounds__(kThreads)                  \
      detshim_sort_count_##tile(const __grid_constant__ PassParams p) {   \
    count_digits<items>(p);                                               \
  }                                                                       \
  extern "C" __global__ void __launch_bounds__(kThreads, 2)               \
      detshim_sort_scatter_##tile(const __grid_constant__ PassParams p) { \
    scatter_by_digit<items>(p);                                           \
  }

DETSHIM_PASS_KERNELS(short, kShortTileItems)
DETSHIM_PASS_KERNELS(long, kLongTileItems)

}  // namespace detshim::sort
