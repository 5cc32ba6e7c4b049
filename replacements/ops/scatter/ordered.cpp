#include "replacements/ops/scatter/ordered.h"

#include <algorithm>
#include <bit>

#include "replacements/primitives/computed_rows.h"
#include "replacements/primitives/sort_by_key.h"
#include "runtime/queue.h"

namespace detshim {
namespace {

// A 16-bit product is rounded once for each batch, so changing this changes results: see CHANGELOG.md.
constexpr std::int64_t kBatchRows = 1 << 20;
constexpr int kMaxRowsWorthSearching = 256;

// Factors go in packs if every row starts at one.
int unit_bytes(const OrderedScatter& job) {
  const std::uintptr_t starts = std::bit_cast<std::uintptr_t>(job.rows.data) |
                                std::bit_cast<std::uintptr_t>(job.out) | job.rows.width * size_of(job.dtype);
  return starts % kVectorBytes == 0 ? kVectorBytes : size_of(job.dtype);
}

void update_batch(Queue& queue, const OrderedScatter& job, OrderedParams params) {
  const std::size_t sort_bytes = scratch_aligned(sort_scratch_bytes(params.rows));
  const auto scratch = queue.scratch(
      params.rows > kMaxRowsWorthSearching ? sort_bytes + params.rows * sizeof(std::uint32_t) : 0);
  params.lanes_log2 = ceil_log2(kWarp);
  if (scratch) {
    const Keys stored = store_keys(queue, ComputedRows::of(job.rows, DType::f32), params.keys,
                                   params.first_row, params.rows, scratch.data() + sort_bytes);
    params.keys = sort_by_key(queue, stored, params.rows, scratch.data());
    params.sorted = true;
    params.lanes_log2 = std::min(params.lanes_log2, ceil_log2(params.width));
  }
  params.column_tiles = ceil_div(params.width, 1 << params.lanes_log2);
  queue.launch(
      {"ordered", job.update == Update::multiply ? "multiply" : "divide", name_of(job.dtype),
       unit_bytes(job) == kVectorBytes ? "packed" : "single"},
      ceil_div(std::int64_t{params.rows} * params.column_tiles, kOrderedThreads >> params.lanes_log2),
      kOrderedThreads, params, &job.rows);
}

}  // namespace

void ordered_scatter(Queue& queue, const OrderedScatter& job) {
  const std::int64_t row_bytes = job.rows.width * size_of(job.dtype);
  OrderedParams params{};
  params.width = row_bytes / unit_bytes(job);
  for (; params.first_row < job.rows.rows && row_bytes > 0; params.first_row += kBatchRows) {
    params.rows = static_cast<int>(std::min(kBatchRows, job.rows.rows - params.first_row));
    for (params.keys.first = 0; params.keys.first < job.segments; params.keys.first += kMaxKeys) {
      params.keys.range = static_cast<std::uint32_t>(std::min(kMaxKeys, job.segments - params.keys.first));
      params.out = static_cast<std::byte*>(job.out) + params.keys.first * row_bytes;
      update_batch(queue, job, params);
    }
  }
}

}  // namespace detshim
