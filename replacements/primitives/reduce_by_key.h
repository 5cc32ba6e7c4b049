// out[id[row], :] = op(out[id[row], :], data[row, :]) for every row, in an order that the inputs alone fix.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/dtype.h"
#include "replacements/primitives/computed_rows.h"
#include "replacements/primitives/keys.h"
#include "replacements/primitives/reduction_tree.h"

namespace detshim {

class Queue;

struct ReduceByKey {
  DType dtype = DType::f32;  // a real type
  bool product = false;
  std::int64_t rows = 0;
  std::int64_t width = 0;
  std::int64_t segments = 1;  // rows of `out`; ids outside 0 to segments - 1 are skipped
  const void* ids = nullptr;  // null: every id is 0
  DType index = DType::i64;
  bool sorted = true;  // whether equal ids are already side by side
  const void* data = nullptr;
  void* out = nullptr;
  // In place of `ids` and `data`. With those too, they are a faster way to the same rows, and the ids are
  // unsorted and must be in range.
  const ComputedRows* computed = nullptr;

  // The ids from `row` on, with a range of 1.
  [[nodiscard]] Keys keys_from(std::int64_t row) const;
  [[nodiscard]] const std::byte* data_from(std::int64_t row) const;
};

void reduce_by_key(Queue& queue, const ReduceByKey& job);

// One level of the tree, over some of the columns.
struct TreeLevelParams {
  TreeLevel level;
  Keys keys;
  const void* values;
  std::int64_t value_stride;
  void* out;
  std::int64_t out_stride;
  int columns;
  int column_tiles;
  // The next level's input; null on the last level.
  std::int32_t* edge_keys;
  void* edge_values;
};

// Both levels of a small tree in one launch, which saves the host more than the GPU. The first level's blocks
// that finish last take the second level's.
struct TwoLevelParams {
  // All but one of those wait, and even two multiprocessors then have room for a block that they wait for.
  static constexpr int kMostSecondBlocks = 4;

  TreeLevelParams first;
  TreeLevelParams second;
  unsigned* finished;  // counts the first level's blocks, from zero
};

// A tree of one level over keys that each block sorts for itself.
struct SortAndSumParams {
  TreeLevelParams level;
  int shares_log2;  // blocks that have the same columns, and share out the keys
};

// The whole tree in one slow kernel, for when there is no scratch.
struct TreeWalkParams {
  ReductionTree tree;
  Keys keys;
  bool sorted;
  const void* values;
  void* out;
  std::int64_t width;
};

}  // namespace detshim
