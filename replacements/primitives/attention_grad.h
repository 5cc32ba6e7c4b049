// Attention's gradient on Hopper, with no atomics and no memory that grows with the square of the length.
//
// A block holds 128 rows and streams the others past them. One that holds keys sums their gradient and the
// values'. One that holds queries sums theirs. Both work the scores out, so there are seven products where an
// atomic kernel has five.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "base/dtype.h"

namespace detshim {

class Queue;

namespace attention_grad {

// Where a tensor's rows are, in elements. A batch entry begins at
// batch * batch_stride + starts[batch] * start_stride.
struct Rows {
  void* data = nullptr;
  std::int64_t batch_stride = 0;
  std::int64_t head_stride = 0;
  std::int64_t row_stride = 0;
  const void* starts = nullptr;
  std::int64_t start_stride = 0;
  bool has_wide_starts = false;  // of 64 bits
};

// Whether each row of 16-bit elements starts a vector.
bool is_in_vectors(const Rows& rows);

struct Lengths {
  int most = 0;
  const int* of_entry = nullptr;  // null: each has the most
  bool is_cumulative = false;
};

inline constexpr int kUnbounded = 1 << 29;

// A query sees the keys for which key - query lies in it.
struct Band {
  int low = -kUnbounded;
  int high = kUnbounded;
  bool aligns_ends = false;  // the last query is level with the last key, and not the first with the first
};

// Flash attention leaves the queries' gradient to a later kernel, as unscaled floats in the order in which
// its eight warps hold a tile's.
struct FlashTile {
  int rows = 0;  // 0: the gradient is stored as usual
  int width = 0;
  int warps_along_rows = 0;
};

struct Job {
  DType dtype = DType::bf16;
  int batch = 0;
  int heads = 0;
  int group = 1;         // heads that share keys and values
  int summed_heads = 1;  // heads for each one of the keys' and values' gradients: `group`, or 1
  int width = 0;
  int value_width = 0;
  Lengths query_lengths, key_lengths;
  Band band;
  float scale = 1;
  Rows queries, keys, values;
  Rows bias;      // with a row for each query, or no data
  Rows output;    // no data: `dots` is filled already
  Rows upstream;  // the output's gradient
  Rows log_sums;  // of the softmax, as floats
  Rows dots;      // floats: each row of `output` times that of `upstream`
  Rows query_gradient, key_gradient, value_gradient;
  FlashTile flash_tile;
  // Memory of the caller's that may be overwritten. Its size changes results.
  float* spare = nullptr;
  std::int64_t spare_floats = 0;
  void* workspace = nullptr;  // of workspace_bytes()
};

// Whether there is a kernel for its sizes and strides, on this GPU. Pointers count only by their alignment.
bool can_run(const Job& job, int architecture);

// 0, unless the rows of its bias are not aligned and must be copied.
std::int64_t workspace_bytes(const Job& job);

void run(Queue& queue, const Job& job);

// The rest is shared with the kernels.

inline constexpr int kHeldRows = 128;
inline constexpr int kBox = 64;  // rows and columns of one copy
inline constexpr int kThreads = 384;
inline constexpr int kSharedBytes = 227 * 1024;
inline constexpr int kShiftElements = 8;
inline constexpr int kMappedRows = 1 << 30;

// What the blocks of one kind do. Each takes `run` tiles of held rows in turn.
struct Share {
  int tiles;  // for each head
  int heads;
  int run;
  int blocks;
};

struct Params {
  // See rows_map().
  CUtensorMap queries, keys, values, upstream;
  CUtensorMap bias;
  Job job;
  Share key_share, query_share;  // the blocks of the first come first
  bool writes_parts;             // the keys' and values' gradients are floats
};

inline constexpr int kSmallThreads = 256;
inline constexpr int kLanesForDot = 8;

struct BiasParams {
  Rows from;
  void* to;
  int heads, rows, keys;
  std::int64_t vectors;
};

// Adds the gradients of heads that went to different blocks.
struct PartsParams {
  Rows parts, out;
  int heads, rows, width, count;
  std::int64_t vectors;
};

}  // namespace attention_grad
}  // namespace detshim
