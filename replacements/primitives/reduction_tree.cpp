// Changing a number in this file changes results: see CHANGELOG.md.
#include "replacements/primitives/reduction_tree.h"

#include <algorithm>
#include <bit>

namespace detshim {
namespace {

constexpr int kMinLeafLog2 = std::countr_zero(unsigned{kLeafStep});
constexpr int kMaxLeafLog2 = 6;
// Enough to fill a large GPU. A fixed number, because the GPU at hand must not change the order.
constexpr std::int64_t kWantedBlocks = 1024;
// Inputs up to this size are bound by latency, where a level saved is worth more than wide loads.
constexpr std::int64_t kSmallBytes = 1 << 20;
// The limit is higher for as many packed rows as one block can take, where that also saves the sort's launch.
constexpr int kFewRows = 2 * kLeafStep * kTreeThreads;
constexpr std::int64_t kSmallBytesInFewRows = 4 << 20;

TreeLevel plan_level(int positions, std::int64_t packs, bool is_first, bool is_small) {
  TreeLevel level{positions, std::min(ceil_log2(packs), 5), kMinLeafLog2};
  if (is_first && !is_small) {
    const std::int64_t column_tiles = ceil_div(packs, std::int64_t{1} << level.lanes_log2);
    // A narrow row's threads read far apart, and longer leaves would push their lines out of the cache.
    const int longest = std::min(kMaxLeafLog2, kMinLeafLog2 + level.lanes_log2);
    while (level.leaf_log2 < longest && level.blocks() * column_tiles >= 2 * kWantedBlocks) ++level.leaf_log2;
    return level;
  }
  // Use fewer lanes, and so more leaves, until one block holds every position.
  while (level.lanes_log2 > 0 && level.blocks() > 1) --level.lanes_log2;
  if (level.blocks() == 2) ++level.leaf_log2;
  // That was not enough: there is another level anyway, so read whole sectors.
  if (level.blocks() > 1) level.lanes_log2 = std::min(ceil_log2(packs), 2);
  return level;
}

}  // namespace

ReductionTree plan_tree(int rows, std::int64_t width, int element_bytes) {
  const std::int64_t row_bytes = width * element_bytes;
  const bool is_packed = row_bytes % kVectorBytes == 0;
  const std::int64_t packs = is_packed ? row_bytes / kVectorBytes : width;
  const bool is_few = rows <= kFewRows && is_packed;
  const bool is_small = row_bytes <= (is_few ? kSmallBytesInFewRows : kSmallBytes) / rows;
  ReductionTree tree{};
  for (int positions = rows;;) {
    const TreeLevel level = plan_level(positions, packs, tree.depth == 0, is_small);
    tree.levels[tree.depth++] = level;
    if (level.blocks() == 1) return tree;
    positions = 2 * level.blocks();
  }
}

}  // namespace detshim
