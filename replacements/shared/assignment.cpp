#include "replacements/shared/assignment.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <numeric>
#include <optional>

#include "replacements/shared/plans.h"
#include "runtime/queue.h"

namespace detshim {
namespace {

struct Assigner {
  AssignParams params;
  AssignedRows op;
  std::int64_t rows;
  std::int64_t keys;
  std::int64_t group;  // only rows within one run of so many can meet; 1 if none can disagree
  std::optional<AssignedValues> values;

  void enqueue(Queue& queue) const {
    const std::int64_t most = std::min(rows, std::int64_t{std::numeric_limits<int>::max()} / params.width);
    if (group == 1) return in_batches(most, [&](const AssignParams& batch) { copy(queue, batch); });
    if (group <= std::min<std::int64_t>(most, kMostRowsAlone))
      return enqueue_alone(queue, most / group * group, std::max(kAssignThreads / group, 1L) * group);
    const std::int64_t claims = std::min<std::int64_t>(most, kMostClaims);
    // A table with a slot for each key needs no search, and is worth some more memory.
    const bool is_hashed = keys > 4 * claims;
    const std::int64_t slots = is_hashed ? std::int64_t{1} << ceil_log2(2 * claims) : keys;
    const auto scratch = queue.scratch(sizeof(AssignProgress) + slots * sizeof(std::uint64_t));
    if (!scratch) return enqueue_alone(queue, std::min<std::int64_t>(most, kMostRowsAlone), kMostRowsAlone);
    in_batches(most, [&](AssignParams batch) {
      batch.progress = reinterpret_cast<AssignProgress*>(scratch.data());
      batch.slots = slots;
      batch.is_hashed = is_hashed;
      batch.rows_per_table = claims;
      if (should_copy_first()) {
        static constinit std::atomic<unsigned> launches{0};
        batch.serial = launches.fetch_add(2) + 1;
        copy(queue, batch);
      } else {
        queue.zero(batch.progress, sizeof(AssignProgress));
      }
      launch(queue, "settle", std::min(blocks_for(batch), resident_blocks(queue)), kAssignThreads, batch);
    });
  }

  // Not if rows must meet, nor if reading them twice costs more than a table.
  [[nodiscard]] bool should_copy_first() const {
    const std::int64_t row_bytes = std::int64_t{params.width} * params.unit_bytes;
    return rows <= keys && (row_bytes <= 32 || rows * row_bytes <= 16 << 20);
  }

  void enqueue_alone(Queue& queue, std::int64_t most, std::int64_t rows_per_table) const {
    in_batches(most, [&](AssignParams batch) {
      batch.rows_per_table = std::min<std::int64_t>(rows_per_table, batch.rows);
      batch.is_hashed = keys > 2 * kMostRowsAlone;
      batch.slots =
          batch.is_hashed ? std::min(4 << ceil_log2(batch.rows_per_table), 2 * kMostRowsAlone) : keys;
      const std::int64_t tables = ceil_div(batch.rows, batch.rows_per_table);
      const int multiprocessors = queue.context().multiprocessors();
      const int threads = tables < multiprocessors && batch.rows_per_table > kAssignThreads
                              ? 2 * kAssignThreads
                              : kAssignThreads;
      batch.blocks_per_table = std::min(ceil_div(std::int64_t{batch.rows_per_table} * batch.width, threads),
                                        ceil_div(resident_blocks(queue) * kAssignThreads / threads, tables));
      launch(queue, "alone", tables * batch.blocks_per_table, threads, batch);
    });
  }

  void copy(Queue& queue, const AssignParams& batch) const {
    launch(queue, "copy", blocks_for(batch), kAssignThreads, batch);
  }

  void launch(Queue& queue, std::string_view kernel, std::int64_t blocks, int threads,
              const AssignParams& batch) const {
    if (values) return queue.launch({"assign", kernel, "values"}, blocks, threads, batch, &*values);
    queue.launch({"assign", kernel, "rows"}, blocks, threads, batch, &op);
  }

  [[nodiscard]] std::int64_t resident_blocks(const Queue& queue) const {
    return std::int64_t{values ? 4 : 3} * queue.context().multiprocessors();
  }

  static std::int64_t blocks_for(const AssignParams& batch) {
    return ceil_div(std::int64_t{batch.rows} * batch.width, kAssignThreads);
  }

  // A later batch overwrites an earlier one, so their size changes no result.
  void in_batches(std::int64_t most, const std::function<void(const AssignParams&)>& run) const {
    for (AssignParams batch = params; batch.first_row < rows; batch.first_row += batch.rows) {
      batch.rows = std::min(most, rows - batch.first_row);
      run(batch);
    }
  }

  // `per_unit` elements make a unit.
  void list_terms(const Fetch& fetch, Loads& loads, std::int64_t id_bytes, int per_unit) const {
    AssignedRows host = op;
    for (IndexAxis& axis : std::span(host.indices, host.index_count)) axis.ids = fetch(axis.ids, id_bytes);
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::int64_t key = host.at(row).key;
      for (std::int64_t i = 0; key != kNoId && i < std::int64_t{params.width} * per_unit; ++i)
        loads.add((key * params.step + params.columns.place_of(i / per_unit).out) * per_unit + i % per_unit,
                  0);
    }
  }
};

// The strides that place a row in the output.
void for_each_key_stride(Assignment& job, const std::function<void(std::int64_t, std::int64_t&)>& visit) {
  for (StridedAxis& axis : job.axes) visit(axis.size, axis.stride.out);
  for (StridedAxis& axis : job.flattened) visit(axis.size, axis.stride.out);
  for (IndexAxis& axis : job.indices) {
    if (job.flattened.empty()) visit(axis.size, axis.stride);
  }
}

// Copies as many elements at once as every start allows, and returns that number. `job` has only its rows.
int widen_columns(Assignment& job, std::vector<StridedAxis>& columns, std::int64_t& step) {
  if (columns.empty() || columns[0].stride.out != 1 || columns[0].stride.data != 1) return 1;
  const std::uintptr_t starts =
      std::bit_cast<std::uintptr_t>(job.out) | std::bit_cast<std::uintptr_t>(job.data);
  std::uint64_t counts = (starts | kVectorBytes) / size_of(job.dtype) | columns[0].size | step;
  const std::span outer = std::span(columns).subspan(1);
  for (const StridedAxis& axis : outer) counts |= axis.stride.out | axis.stride.data;
  for (const StridedAxis& axis : job.axes) counts |= axis.stride.data;
  const int per_unit = 1 << std::countr_zero(counts);
  columns[0].size /= per_unit;
  step /= per_unit;
  for (StridedAxis& axis : outer) axis.stride = {axis.stride.out / per_unit, axis.stride.data / per_unit, 0};
  for (StridedAxis& axis : job.axes) axis.stride.data /= per_unit;
  return per_unit;
}

// Rows meet only along an axis on which the output stands still.
std::int64_t group_of(std::vector<StridedAxis> axes) {
  while (!axes.empty() && axes.back().stride.out != 0) axes.pop_back();
  const auto can_disagree = [](const StridedAxis& axis) {
    return axis.stride.out == 0 && axis.stride.data != 0;
  };
  return std::ranges::any_of(axes, can_disagree) ? count_of(axes) : 1;
}

std::optional<AssignedValues> as_values(const Assignment& job, std::int64_t keys) {
  const Place reach = reach_of(job.axes);
  if (job.axes.size() > 2 || job.indices.size() != 1 || job.index != DType::i64 || !job.flattened.empty() ||
      job.stray == StrayIndex::is_skipped ||
      std::max({keys, reach.data, reach.ids, job.indices[0].size}) > kMaxKeys)
    return std::nullopt;
  AssignedValues values{};
  values.ids = static_cast<const std::int64_t*>(job.indices[0].ids);
  values.size = job.indices[0].size;
  values.stride = job.indices[0].stride;
  values.wrap = job.stray == StrayIndex::wraps ? values.size : 0;
  values.inner = job.axes.size() == 2 ? job.axes[0].size : 0;
  for (std::size_t i = 0; i < job.axes.size(); ++i) {
    values.out_strides[i] = job.axes[i].stride.out;
    values.data_strides[i] = job.axes[i].stride.data;
    values.id_strides[i] = job.axes[i].stride.ids;
  }
  return values;
}

}  // namespace

Plan plan_assignment(Assignment job) {
  if (count_of(job.axes) == 0) return nothing_to_do();
  if (std::ssize(job.indices) > AssignedRows::kMostIndices) throw Declined("it has more than 8 indices");
  if (std::ranges::count(job.indices, 0, &IndexAxis::size) > 0) {
    if (job.stray == StrayIndex::is_skipped) return nothing_to_do();
    throw Declined("all its indices are out of range");
  }
  std::erase_if(job.axes, [](const StridedAxis& axis) { return axis.size == 1; });
  const auto is_column = [](const StridedAxis& axis) { return axis.stride.ids == 0 && axis.stride.out != 0; };
  const bool rows_are_inner = !job.axes.empty() && !is_column(job.axes[0]);
  std::vector<StridedAxis> columns;
  std::ranges::copy_if(job.axes, std::back_inserter(columns), is_column);
  std::erase_if(job.axes, is_column);

  std::int64_t step = 0;
  for_each_key_stride(job, [&](std::int64_t size, std::int64_t stride) {
    if (size > 1) step = std::gcd(step, stride);
  });
  std::int64_t keys = 1;
  for_each_key_stride(job, [&](std::int64_t size, std::int64_t& stride) {
    stride = size > 1 && step > 0 ? stride / step : 0;
    keys += product_of(size - 1, stride);
  });
  if (keys >> (64 - kClaimRowBits) != 0) decline_sizes();
  const std::int64_t outputs = product_of(keys - 1, step) + reach_of(columns).out + 1;
  const int per_unit = widen_columns(job, columns, step);

  Assigner assigner{.params = {.progress = nullptr,
                               .serial = 0,
                               .slots = 0,
                               .is_hashed = false,
                               .rows_are_inner = rows_are_inner,
                               .unit_bytes = per_unit * size_of(job.dtype),
                               .first_row = 0,
                               .rows = 0,
                               .rows_per_table = 0,
                               .blocks_per_table = 0,
                               .width = static_cast<unsigned>(small_product({count_of(columns)})),
                               .step = step,
                               .out = job.out,
                               .data = job.data,
                               .columns = StridedAxes::of(columns)},
                    .op = {StridedAxes::of(job.axes),
                           StridedAxes::of(job.flattened),
                           {},
                           static_cast<int>(job.indices.size()),
                           job.index,
                           job.stray},
                    .rows = count_of(job.axes),
                    .keys = keys,
                    .group = group_of(job.axes),
                    .values = count_of(columns) == 1 ? as_values(job, keys) : std::nullopt};
  std::ranges::copy(job.indices, assigner.op.indices);
  const auto shared = std::make_shared<const Assigner>(assigner);
  const std::int64_t id_bytes = (reach_of(job.axes).ids + 1) * size_of(job.index);
  const auto list_terms = [=](const Fetch& fetch, Loads& loads) {
    shared->list_terms(fetch, loads, id_bytes, per_unit);
  };
  return {
      {{.dtype = job.dtype, .out = job.out, .outputs = outputs, .list_terms = list_terms, .assigns = true}},
      [shared](Queue& queue) { shared->enqueue(queue); }};
}

}  // namespace detshim
