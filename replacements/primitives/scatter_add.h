// An unsorted segment sum with no sort, for inputs on which a sort would cost more than the sum.
//
// The elements are cut into tiles. Each output's terms are summed within a tile, and those sums over all
// tiles, both with fixed_point_sum.h. So the tile size alone shapes the result.
#pragma once

#include <cstdint>

#include "replacements/primitives/fixed_point_sum.h"
#include "replacements/primitives/reduce_by_key.h"

namespace detshim {

// Whether scatter_add can do the job, and whether it is faster than reduce_by_key. The two round differently,
// so both answers depend on the shape alone.
bool can_scatter_add(const ReduceByKey& job);
bool should_scatter_add(const ReduceByKey& job);

void scatter_add(Queue& queue, const ReduceByKey& job);

namespace scatter {

inline constexpr int kThreads = 512;
inline constexpr int kTile = fixed_point::kMaxTerms;
inline constexpr int kMaxTiles = 1024;  // more elements are added in batches, one after the other
inline constexpr int kMaxBucketsLog2 = 11;
inline constexpr int kSlots = 2048;     // outputs in a bucket
inline constexpr int kStretchLog2 = 3;  // neighbouring outputs that share a bucket, to fill a memory sector

// Deals the outputs out to buckets, each small enough for one block's shared memory.
struct Buckets {
  int log2;

  [[nodiscard]] DETSHIM_HD int count() const { return 1 << log2; }
  [[nodiscard]] DETSHIM_HD std::uint32_t bucket_of(std::uint32_t output) const {
    return ((output >> kStretchLog2) + rotation(output >> kStretchLog2 >> log2)) & (count() - 1);
  }
  [[nodiscard]] DETSHIM_HD std::uint32_t slot_of(std::uint32_t output) const {
    return output >> kStretchLog2 >> log2 << kStretchLog2 | (output & kInStretch);
  }
  [[nodiscard]] DETSHIM_HD std::uint32_t output_at(std::uint32_t bucket, std::uint32_t slot) const {
    const std::uint32_t lap = slot >> kStretchLog2;
    return (lap << log2 | ((bucket - rotation(lap)) & (count() - 1))) << kStretchLog2 | (slot & kInStretch);
  }

 private:
  static constexpr std::uint32_t kInStretch = (1 << kStretchLog2) - 1;

  // Each lap starts at another bucket, so that ids with a regular stride do not pile up in one.
  DETSHIM_HD static std::uint32_t rotation(std::uint32_t lap) { return lap * 0x9e3779b1 >> 16; }
};

// A row's length, with a fast way to divide an element's index by it.
struct Width {
  static constexpr int kMax = 512;  // up to here the quotient is exact for every element of a batch

  int value;
  std::uint32_t reciprocal;

  static Width of(int value) {
    return {value, static_cast<std::uint32_t>(ceil_div(std::int64_t{1} << 31, value))};
  }
  [[nodiscard]] DETSHIM_HD int divide(std::uint32_t element) const {
    return static_cast<int>(static_cast<std::uint64_t>(2 * element) * reciprocal >> 32);
  }
};

struct alignas(8) TileSum {
  std::uint32_t slot;
  float value;
};

struct Params {
  Keys keys;
  const void* data;
  void* out;
  int rows;
  Width width;
  int tiles;
  Buckets buckets;
  TileSum* sums;        // [tile][kTile], by bucket within a tile
  std::uint16_t* ends;  // [tile][bucket]: where the bucket's sums end
};

}  // namespace scatter
}  // namespace detshim
