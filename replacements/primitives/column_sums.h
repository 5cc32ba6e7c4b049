// Sums for outputs that can list their own terms, so that nothing is sorted. A column is a small group of
// outputs that share their loads. An op is a plain struct with:
//
//   kName                               the start of its kernels' names; DETSHIM_COLUMN_SUM_KERNEL makes them
//   kOutputs                            outputs in a column
//   kRun                                so many of them in a row lie side by side, or do not exist
//   Out<T>                              the output's type
//   output(column, i)                   where the column's i-th sum goes, or kNoId
//   outputs(column)                     optional: the same as a function of i, where finding a column is slow
//   add_terms<T>(column, share, add)    calls add(i, a, b) for each term a * b of the steps in `share`. A
//                                       fourth argument that is false leaves the term out without a branch
//   for_each_input<T>(visit)            calls visit(pointer, bytes) for each array that it reads
//
// A column's steps are cut into chunks. In a chunk, threads take the steps in turn, and their sums meet in a
// fixed tree. Chunks are added left to right.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/element.h"
#include "replacements/primitives/keys.h"

namespace detshim {

class Queue;

// One thread's steps.
struct Share {
  unsigned chunk = 0;
  unsigned chunks = 1;
  unsigned turn = 0;
  unsigned turns = 1;

  // `steps` is below 2^31.
  template <class Visit>
  DETSHIM_HD void for_each(unsigned steps, const Visit& visit) const {
    const unsigned length = chunks == 1 ? steps : (steps + chunks - 1) / chunks;
    const unsigned end = steps < (chunk + 1) * length ? steps : (chunk + 1) * length;
    for (unsigned step = chunk * length + turn; step < end; step += turns) visit(step);
  }
};

struct ColumnSums {
  DType dtype = DType::f32;  // the output's
  void* out = nullptr;
  std::int64_t outputs = 0;  // each belongs to one column
  int columns = 0;
  std::int64_t steps = 0;       // in a typical column
  std::int64_t step_terms = 1;  // the rough cost of a step, in terms
  bool interleaved = true;  // whether neighbouring columns, not neighbouring steps, read neighbouring memory
  std::int64_t wanted_blocks = 1024;  // fewer suit an op whose threads have many sums to bring together
};

void column_sums(Queue& queue, const ColumnSums& job, std::string_view op_name, DType dtype,
                 const void* description);

inline constexpr int kColumnThreadsLog2 = 8;
inline constexpr int kColumnThreads = 1 << kColumnThreadsLog2;

struct ColumnSumsParams {
  void* out;
  std::int64_t outputs;
  unsigned columns;
  int lanes_log2;  // a block's columns: up to a warp's width, or one for each thread
  unsigned column_blocks;
  unsigned chunks;
  void* partials;  // [chunk][output]; if null, one block takes all chunks
};

}  // namespace detshim
