// Reduces data[:, row, :] into out[row], in an order that the shape alone fixes.
#pragma once

#include <cstdint>

#include "base/dtype.h"

namespace detshim {

class Queue;

enum class RowOp : std::uint8_t { sum, sum_exp, max };

struct RowReduce {
  DType dtype = DType::f32;  // a real type
  RowOp op = RowOp::sum;
  bool overwrite = false;  // leave out what is already in `out`
  std::int64_t planes = 1;
  std::int64_t rows = 0;
  std::int64_t length = 0;
  const void* data = nullptr;
  void* out = nullptr;
};

void row_reduce(Queue& queue, const RowReduce& job);

// Its last step: combines partials[:, row], which are accumulators, into out[row].
void combine_chunks(Queue& queue, const RowReduce& job, int chunks, void* partials);

inline constexpr int kRowReduceThreads = 256;
inline constexpr int kChunksInWarp = 32;  // that the last step loads at once

// A row's packs, over all planes, are cut into chunks. A block reduces a chunk; chunks are combined left to
// right.
struct RowReduceParams {
  RowReduce job;
  std::int64_t row_packs;  // in one plane
  std::int64_t chunk_packs;
  int chunks;
  bool aligned;
  void* partials;  // [chunk][row]; if null, one block takes all of a row's chunks
};

}  // namespace detshim
