// Stable sort of rows by key.
#pragma once

#include <cstddef>

#include "replacements/primitives/keys.h"

namespace detshim {

class Queue;

std::size_t sort_scratch_bytes(int count);

// Orders rows 0 to `count` - 1 by key, equal keys by row, and rows with no key last. The result lies in
// `scratch`. `count` is at most 2^22.
Keys sort_by_key(Queue& queue, const Keys& keys, int count, std::byte* scratch);

// A short sort also clears a word of its scratch, which saves the next kernel a fill. Null for a long one.
unsigned* zero_after_sort(int count, std::byte* scratch);

namespace sort {

inline constexpr int kThreads = 256;

// Very few rows: each row counts the rows that belong before it. A block takes a warp's width of rows.
inline constexpr int kCountingThreads = 1024;
inline constexpr int kCountingMaxRows = 4096;

// Few rows: each block sorts a short run, and each row then finds its place among the other runs.
inline constexpr int kRunLog2 = 10;
inline constexpr int kRun = 1 << kRunLog2;
inline constexpr int kRunItems = kRun / kThreads;
inline constexpr int kRunDigitBits = 5;
inline constexpr int kMaxRuns = 32;
inline constexpr int kMergeRows = kWarp;  // a block's rows; its warps share out the runs

struct RunParams {
  Keys keys;
  KeyedRow* out;
  int count;
  int bits;
  unsigned* zero;
};

struct MergeParams {
  const KeyedRow* runs;
  KeyedRow* out;
  int count;
};

// Many rows: least-significant-digit radix sort. Digits are counted for each tile and for each group of
// tiles, so a block can add up its own offsets and no pass needs a scan kernel.
inline constexpr int kDigitBits = 8;
inline constexpr int kDigits = 1 << kDigitBits;
// Rows for each thread. Short tiles spread a small sort over the whole GPU; long ones write longer stretches.
inline constexpr int kShortTileItems = 4;
inline constexpr int kLongTileItems = 16;
inline constexpr int kGroupTiles = 16;
// A single tile needs no offsets, so another kernel's blocks can sort it for themselves.
inline constexpr int kMaxBlockRows = kThreads * kLongTileItems;

// A full tile with a third digit takes longer than the launch that it saves.
inline bool suits_one_block(const Keys& keys, int count) {
  return count <= (keys.range >> 2 * kDigitBits == 0 ? kMaxBlockRows : kMaxBlockRows / 2);
}

struct PassParams {
  Keys keys;
  KeyedRow* out;
  int* tile_counts;   // [tile][digit]
  int* group_counts;  // [group][digit], zero before the pass
  int count;
  int shift;
  std::uint32_t mask;
};

}  // namespace sort
}  // namespace detshim
