// Applies each row to its output row in row order, as a loop on one CPU thread would. It serves updates that
// cannot be regrouped: a product of the factors alone could overflow.
#pragma once

#include "replacements/ops/scatter/op.h"

namespace detshim {

class Queue;

enum class Update : std::uint8_t { multiply, divide };

struct OrderedScatter {
  DType dtype;
  Update update;
  IndexedRows rows;
  std::int64_t segments;
  void* out;
};

void ordered_scatter(Queue& queue, const OrderedScatter& job);

inline constexpr int kOrderedThreads = 256;

// A thread takes one column at one position. If the rows are not sorted, a warp shares the position and
// searches the other rows for its key.
struct OrderedParams {
  Keys keys;
  bool sorted;
  std::int64_t first_row;
  int rows;
  std::int64_t width;  // in the kernel's type
  int lanes_log2;
  unsigned column_tiles;
  void* out;
};

}  // namespace detshim
