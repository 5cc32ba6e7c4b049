#include "replacements/primitives/reduce_by_key.h"

#include <algorithm>
#include <array>

#include "replacements/primitives/sort_by_key.h"
#include "runtime/queue.h"

namespace detshim {
namespace {

// Columns are taken in slices, so that the values at block edges need about this much scratch at most.
constexpr std::int64_t kEdgeBytes = 16 << 20;
constexpr std::int64_t kSliceMultiple = 256;
constexpr std::int64_t kMaxSlice = 1 << 30;
// More blocks would not run at once, and would repeat the sort one after another.
constexpr std::int64_t kMostSortingBlocks = 128;
// Idle multiprocessors take a share of the keys, which changes the speed and never the order.
constexpr int kMostSharesLog2 = 3;

// The part of a job that one tree covers.
struct Batch {
  const ReduceByKey& job;
  ReductionTree tree;
  std::int64_t first_row;
  Keys keys;
  const std::byte* data;  // null for computed rows
  std::byte* out;
  unsigned* zero = nullptr;  // a counter that the sort has cleared

  [[nodiscard]] const ComputedRows* computed() const { return data ? nullptr : job.computed; }
  [[nodiscard]] DType input_at(int depth) const { return depth == 0 ? job.dtype : accumulator_of(job.dtype); }
  [[nodiscard]] std::string_view op() const { return job.product ? "prod" : "sum"; }
  [[nodiscard]] std::int64_t accumulator_bytes() const { return size_of(accumulator_of(job.dtype)); }

  // How wide the loads are changes the speed and never the order.
  [[nodiscard]] bool is_packed() const {
    return job.width * size_of(job.dtype) % kVectorBytes == 0 && is_vector_aligned(out) &&
           (computed() ? computed()->aligned && !job.product : is_vector_aligned(data));
  }
  [[nodiscard]] std::string_view packing() const { return is_packed() ? "packed" : "single"; }
};

std::int64_t slice_columns(const Batch& batch) {
  if (batch.tree.depth == 1) return std::min(batch.job.width, kMaxSlice);
  const std::int64_t fitting = kEdgeBytes / (batch.tree.levels[1].positions * batch.accumulator_bytes());
  return std::min(batch.job.width, std::max(fitting / kSliceMultiple, std::int64_t{1}) * kSliceMultiple);
}

std::size_t edge_key_bytes(const TreeLevel& level) {
  return scratch_aligned(level.positions * sizeof(std::int32_t));
}

std::size_t edge_bytes(const Batch& batch, const TreeLevel& level, std::int64_t columns) {
  return edge_key_bytes(level) + scratch_aligned(level.positions * columns * batch.accumulator_bytes());
}

using Levels = std::array<TreeLevelParams, kMaxTreeLevels>;

Levels levels_of(const Batch& batch, std::int64_t first_column, int columns, std::byte* edges) {
  const ReduceByKey& job = batch.job;
  const int element_bytes = size_of(job.dtype);
  Levels levels{};
  TreeLevelParams params{};
  params.keys = batch.keys;
  if (batch.data) params.values = batch.data + first_column * element_bytes;
  params.value_stride = params.out_stride = job.width;
  params.out = batch.out + first_column * element_bytes;
  params.columns = columns;
  for (int depth = 0; depth < batch.tree.depth; ++depth) {
    params.level = batch.tree.levels[depth];
    params.edge_keys = nullptr;
    params.edge_values = nullptr;
    if (depth + 1 < batch.tree.depth) {
      const TreeLevel& next = batch.tree.levels[depth + 1];
      params.edge_keys = reinterpret_cast<std::int32_t*>(edges);
      params.edge_values = edges + edge_key_bytes(next);
      edges += edge_bytes(batch, next, columns);
    }
    const std::int64_t pack_length = batch.is_packed() ? kVectorBytes / size_of(batch.input_at(depth)) : 1;
    params.column_tiles = static_cast<int>(ceil_div(columns, pack_length << params.level.lanes_log2));
    levels[depth] = params;
    params.keys = {params.edge_keys, Keys::Form::int32, 0, batch.keys.range};
    params.values = params.edge_values;
    params.value_stride = columns;
  }
  return levels;
}

std::int64_t blocks_of(const TreeLevelParams& params) {
  return std::int64_t{params.level.blocks()} * params.column_tiles;
}

void reduce_slice(Queue& queue, const Batch& batch, std::int64_t first_column, int columns,
                  std::byte* edges) {
  const ReduceByKey& job = batch.job;
  const ComputedRows* computed = batch.computed();
  const Levels levels = levels_of(batch, first_column, columns, edges);
  if (batch.zero && batch.tree.depth == 2 && columns == job.width && batch.is_packed() && !computed &&
      !job.product &&
      blocks_of(levels[1]) <=
          std::min<std::int64_t>(blocks_of(levels[0]), TwoLevelParams::kMostSecondBlocks)) {
    return queue.launch({"tree_two_levels", name_of(job.dtype)}, blocks_of(levels[0]), kTreeThreads,
                        TwoLevelParams{levels[0], levels[1], batch.zero});
  }
  for (int depth = 0; depth < batch.tree.depth; ++depth) {
    const TreeLevelParams& params = levels[depth];
    if (computed && depth == 0) {
      queue.launch(
          {computed->op_name, name_of(computed->dtype), job.product ? "prod_single" : batch.packing()},
          blocks_of(params), kTreeThreads, WithOrigin{params, batch.first_row, first_column},
          computed->description);
    } else {
      queue.launch({"tree", batch.op(), name_of(batch.input_at(depth)), name_of(job.dtype), batch.packing()},
                   blocks_of(params), kTreeThreads, params);
    }
  }
}

void walk_tree(Queue& queue, const Batch& batch) {
  const ReduceByKey& job = batch.job;
  const std::int64_t starts = job.computed && job.sorted ? batch.tree.levels[0].positions : batch.keys.range;
  const std::int64_t blocks = ceil_div(starts * job.width, kTreeThreads);
  const TreeWalkParams params{batch.tree, batch.keys, job.sorted, batch.data, batch.out, job.width};
  if (const ComputedRows* computed = job.computed) {
    queue.launch({computed->op_name, name_of(computed->dtype), job.product ? "prod_walk" : "walk"}, blocks,
                 kTreeThreads, WithOrigin{params, batch.first_row}, computed->description);
  } else {
    queue.launch({"tree_walk", batch.op(), name_of(job.dtype)}, blocks, kTreeThreads, params);
  }
}

// A small sum in one launch and without scratch, which is what it costs the host: each block sorts the keys
// for itself. Returns false if the batch is not one.
bool sort_and_sum(Queue& queue, const Batch& batch) {
  const ReduceByKey& job = batch.job;
  if (job.sorted || job.product || batch.computed() || batch.tree.depth > 1 ||
      !sort::suits_one_block(batch.keys, batch.tree.levels[0].positions) || job.width > kMaxSlice)
    return false;
  const TreeLevelParams params = levels_of(batch, 0, static_cast<int>(job.width), nullptr)[0];
  if (blocks_of(params) > kMostSortingBlocks) return false;
  int shares_log2 = 0;
  while (shares_log2 < kMostSharesLog2 &&
         blocks_of(params) * 2 << shares_log2 <= queue.context().multiprocessors())
    ++shares_log2;
  queue.launch({"sort_and_sum", name_of(job.dtype), batch.packing()}, blocks_of(params) << shares_log2,
               kTreeThreads, SortAndSumParams{params, shares_log2});
  return true;
}

void reduce_batch(Queue& queue, Batch batch) {
  if (sort_and_sum(queue, batch)) return;
  const ReduceByKey& job = batch.job;
  const int rows = batch.tree.levels[0].positions;
  const std::int64_t slice = slice_columns(batch);
  const std::size_t sort_bytes = job.sorted ? 0 : scratch_aligned(sort_scratch_bytes(rows));
  const std::size_t key_bytes = batch.computed() ? scratch_aligned(rows * sizeof(std::int32_t)) : 0;
  std::size_t bytes = sort_bytes + key_bytes;
  for (int depth = 1; depth < batch.tree.depth; ++depth)
    bytes += edge_bytes(batch, batch.tree.levels[depth], slice);

  const auto scratch = queue.scratch(bytes);
  if (bytes > 0 && !scratch) return walk_tree(queue, batch);
  if (batch.computed())
    batch.keys =
        store_keys(queue, *job.computed, batch.keys, batch.first_row, rows, scratch.data() + sort_bytes);
  if (!job.sorted) {
    batch.keys = sort_by_key(queue, batch.keys, rows, scratch.data());
    batch.zero = zero_after_sort(rows, scratch.data());
  }
  for (std::int64_t column = 0; column < job.width; column += slice) {
    reduce_slice(queue, batch, column, static_cast<int>(std::min(slice, job.width - column)),
                 scratch.data() + sort_bytes + key_bytes);
  }
}

}  // namespace

Keys ReduceByKey::keys_from(std::int64_t row) const {
  if (!ids) return {};
  return {static_cast<const std::byte*>(ids) + row * size_of(index),
          index == DType::i32 ? Keys::Form::int32 : Keys::Form::int64, 0, 1, computed != nullptr};
}

const std::byte* ReduceByKey::data_from(std::int64_t row) const {
  return data ? static_cast<const std::byte*>(data) + row * width * size_of(dtype) : nullptr;
}

void reduce_by_key(Queue& queue, const ReduceByKey& job) {
  if (job.width == 0) return;
  const std::int64_t row_bytes = job.width * size_of(job.dtype);
  for (std::int64_t row = 0; row < job.rows; row += kMaxTreeRows) {
    const auto rows = static_cast<int>(std::min<std::int64_t>(kMaxTreeRows, job.rows - row));
    Keys keys = job.keys_from(row);
    for (keys.first = 0; keys.first < job.segments; keys.first += kMaxKeys) {
      keys.range = static_cast<std::uint32_t>(std::min(kMaxKeys, job.segments - keys.first));
      reduce_batch(queue, {job, plan_tree(rows, job.width, size_of(job.dtype)), row, keys, job.data_from(row),
                           static_cast<std::byte*>(job.out) + keys.first * row_bytes});
    }
  }
}

}  // namespace detshim
