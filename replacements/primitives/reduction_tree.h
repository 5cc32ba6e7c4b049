// The order in which reduce_by_key combines values. It depends on the shape alone.
//
// Rows are lined up by key. A thread reduces a leaf of consecutive positions, and a block its leaves, both
// left to right. Keys that touch a block's edge go on to the next level, two positions for each block, until
// one block is left. So every key is reduced over the same tree, in which other keys' rows count as the
// identity.
#pragma once

#include <cstdint>

#include "base/arithmetic.h"

namespace detshim {

inline constexpr int kTreeThreadsLog2 = 8;
inline constexpr int kTreeThreads = 1 << kTreeThreadsLog2;
inline constexpr int kLeafStep = 8;           // positions that a thread loads at once
inline constexpr int kMaxTreeRows = 1 << 22;  // more rows are reduced in batches, one after the other
inline constexpr int kMaxTreeLevels = 4;

struct TreeLevel {
  int positions;
  int lanes_log2;  // threads that share a row
  int leaf_log2;

  [[nodiscard]] DETSHIM_HD int leaves_log2() const { return kTreeThreadsLog2 - lanes_log2; }
  [[nodiscard]] DETSHIM_HD int blocks() const { return ((positions - 1) >> (leaves_log2() + leaf_log2)) + 1; }
};

struct ReductionTree {
  TreeLevel levels[kMaxTreeLevels];
  int depth;
};

// For 1 to kMaxTreeRows rows of `width` elements.
ReductionTree plan_tree(int rows, std::int64_t width, int element_bytes);

// Reduces one key's values over a tree with no memory beyond its own. Positions must rise.
template <class T, class Op>
class TreeWalker {
 public:
  DETSHIM_HD explicit TreeWalker(const ReductionTree& tree) {
    int shift = 0;
    for (int level = 0; level < kMaxTreeLevels; ++level) {
      // Above the first level a leaf has two positions for each block below.
      if (level < tree.depth) shift += tree.levels[level].leaf_log2 - (level > 0 ? 1 : 0);
      node_log2_[2 * level] = shift;
      if (level < tree.depth) shift += tree.levels[level].leaves_log2();
      node_log2_[2 * level + 1] = shift;
    }
    for (T& value : open_) value = Op::template identity<T>();
  }

  DETSHIM_HD void push(std::uint32_t position, T value) {
    close_nodes(position ^ last_);
    last_ = position;
    open_[0] = Op::combine(open_[0], value);
  }

  DETSHIM_HD T finish() {
    close_nodes(~std::uint64_t{0});
    return open_[kHeight - 1];
  }

 private:
  static constexpr int kHeight = 2 * kMaxTreeLevels;

  DETSHIM_HD void close_nodes(std::uint64_t changed_bits) {
    for (int height = 0; height + 1 < kHeight; ++height) {
      if (changed_bits >> node_log2_[height] == 0) continue;
      open_[height + 1] = Op::combine(open_[height + 1], open_[height]);
      open_[height] = Op::template identity<T>();
    }
  }

  T open_[kHeight];
  int node_log2_[kHeight];
  std::uint32_t last_ = 0;
};

}  // namespace detshim
