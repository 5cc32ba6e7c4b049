#include "replacements/primitives/attention_grad.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "runtime/queue.h"

namespace detshim::attention_grad {
namespace {

constexpr int kWidestHead = 2 * kBox;
constexpr std::int64_t kElementBytes = 2;
constexpr std::int64_t kShifts = std::int64_t{1} << 31;

bool can_be_mapped(const Rows& rows, int batch, int heads, int length) {
  return is_in_vectors(rows) && (rows.head_stride > 0 || heads == 1) &&
         (rows.row_stride > 0 || length == 1) && rows.row_stride < kMappedRows &&
         (batch * rows.batch_stride + length * rows.row_stride) / kShiftElements < kShifts;
}

// What lies beyond a size reads as 0.
CUtensorMap map_of(void* start, const std::array<std::int64_t, 5>& sizes,
                   const std::array<std::int64_t, 4>& strides, unsigned rows_in_box) {
  const auto counts = std::bit_cast<std::array<cuuint64_t, 5>>(sizes);
  std::array<cuuint64_t, 4> bytes{};
  std::ranges::transform(strides, bytes.begin(), [](std::int64_t stride) {
    return kElementBytes * (stride ? stride : kShiftElements);
  });
  const std::array<cuuint32_t, 5> box{kBox, rows_in_box, 1, 1, 1};
  const std::array<cuuint32_t, 5> steps{1, 1, 1, 1, 1};
  CUtensorMap map{};
  check(driver().TensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, sizes.size(), start,
                                      counts.data(), bytes.data(), box.data(), steps.data(),
                                      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "describe a tensor for bulk copies");
  return map;
}

// No copy may read past a packed sequence, where there may be anything. So a sequence is the last of the
// map's kMappedRows rows, and the fourth axis shifts their end to its own. The fifth takes those rows off
// again, by wrapping around 2^64: a map that starts before its tensor faults.
CUtensorMap rows_map(const Rows& rows, int width, int heads) {
  const std::int64_t row = rows.row_stride ? rows.row_stride : kShiftElements;
  constexpr std::int64_t kWrap = (std::uint64_t{1} << 63) / kMappedRows;
  return map_of(rows.data, {width, kMappedRows, heads, kShifts, kShifts},
                {row, rows.head_stride, kShiftElements, kWrap - row}, kBox);
}

// Its batch entries, heads and rows. It has one of each that it broadcasts.
std::array<int, 3> bias_sizes(const Job& job) {
  return {job.bias.batch_stride ? job.batch : 1, job.bias.head_stride ? job.heads : 1,
          job.bias.row_stride ? job.query_lengths.most : 1};
}

CUtensorMap bias_map(const Job& job) {
  const Rows& bias = job.bias;
  const auto [batch, heads, rows] = bias_sizes(job);
  return map_of(bias.data, {job.key_lengths.most, rows, heads, batch, 1},
                {bias.row_stride, bias.head_stride, bias.batch_stride, 0}, bias.row_stride ? kBox : 1);
}

Job with_aligned_bias(Queue& queue, Job job) {
  const auto [batch, heads, rows] = bias_sizes(job);
  const std::int64_t vectors = workspace_bytes(job) / kVectorBytes;
  queue.launch({"attention_bias"}, ceil_div(vectors, kSmallThreads), kSmallThreads,
               BiasParams{job.bias, job.workspace, heads, rows, job.key_lengths.most, vectors});
  const auto row = round_up<std::int64_t>(job.key_lengths.most, kShiftElements);
  job.bias = {job.workspace, batch > 1 ? row * rows * heads : 0, heads > 1 ? row * rows : 0,
              rows > 1 ? row : 0};
  return job;
}

// Few heads of keys make few blocks, each with many heads of queries. Then several blocks share a group.
int heads_for_one_block(const Job& job) {
  constexpr std::int64_t kEnoughTiles = 256;  // changes results
  const std::int64_t rows = std::int64_t{job.batch} * job.key_lengths.most;
  const std::int64_t tiles = job.batch * ceil_div(job.key_lengths.most, kHeldRows);
  int best = job.summed_heads;
  for (int heads = best - 1; heads > 0 && tiles * (job.heads / best) < kEnoughTiles; --heads) {
    if (job.summed_heads % heads == 0 &&
        rows * (job.heads / heads) * (job.width + job.value_width) <= job.spare_floats)
      best = heads;
  }
  return best;
}

// A block's first load and last store hide behind nothing, so one with little to stream takes several tiles.
Share share_of(const Job& job, int heads, int held, std::int64_t streamed, int multiprocessors) {
  constexpr std::int64_t kRowsWorthABlock = 4096;
  constexpr int kWaves = 3;
  const auto tiles = static_cast<int>(ceil_div(held, kHeldRows));
  const int count = job.batch * heads * tiles;
  // Under a causal mask, each pair of tiles has the same work.
  const int unit = job.band.high < kUnbounded && count > multiprocessors ? 2 : 1;
  const int most = std::max(count / (unit * kWaves * multiprocessors), 1);
  const int run = unit * static_cast<int>(std::clamp<std::int64_t>(kRowsWorthABlock / streamed, 1, most));
  return {tiles, heads, run, static_cast<int>(ceil_div(count, run))};
}

}  // namespace

bool is_in_vectors(const Rows& rows) {
  const auto fits = [](std::int64_t stride) { return stride >= 0 && stride % kShiftElements == 0; };
  return is_vector_aligned(rows.data) && fits(rows.batch_stride) && fits(rows.head_stride) &&
         fits(rows.row_stride);
}

bool can_run(const Job& job, int architecture) {
  const auto is_width = [](int width) {
    return width > 0 && width <= kWidestHead && width % kShiftElements == 0;
  };
  const auto is_length = [](const Lengths& lengths) {
    return lengths.most > 0 && lengths.most < kUnbounded / 2;
  };
  if (architecture != 90 || (job.dtype != DType::f16 && job.dtype != DType::bf16) || !is_width(job.width) ||
      !is_width(job.value_width) || !is_length(job.query_lengths) || !is_length(job.key_lengths) ||
      job.batch <= 0 || job.heads <= 0 || job.group <= 0 || job.heads % job.group != 0)
    return false;
  const int queries = job.query_lengths.most;
  const int keys = job.key_lengths.most;
  const Rows bias = workspace_bytes(job) > 0 ? Rows{job.workspace} : job.bias;
  return std::int64_t{job.batch} * job.heads <= kUnbounded / ceil_div(std::max(queries, keys), kHeldRows) &&
         can_be_mapped(job.queries, job.batch, job.heads, queries) &&
         can_be_mapped(job.upstream, job.batch, job.heads, queries) &&
         can_be_mapped(job.keys, job.batch, job.heads / job.group, keys) &&
         can_be_mapped(job.values, job.batch, job.heads / job.group, keys) && !job.bias.starts &&
         std::ranges::all_of(
             std::array{bias, job.output, job.query_gradient, job.key_gradient, job.value_gradient},
             is_in_vectors);
}

std::int64_t workspace_bytes(const Job& job) {
  if (is_in_vectors({nullptr, job.bias.batch_stride, job.bias.head_stride, job.bias.row_stride})) return 0;
  const auto [batch, heads, rows] = bias_sizes(job);
  return ceil_div(job.key_lengths.most, kShiftElements) * kVectorBytes * rows * heads * batch;
}

void run(Queue& queue, const Job& job) {
  if (workspace_bytes(job) > 0) return run(queue, with_aligned_bias(queue, job));
  const std::string_view type = name_of(job.dtype);
  const int queries = job.query_lengths.most;
  const int keys = job.key_lengths.most;
  const int key_heads = job.heads / job.group;
  const int multiprocessors = queue.context().multiprocessors();
  const int summed_heads = heads_for_one_block(job);
  const int parts = job.heads / summed_heads;
  Params params{rows_map(job.queries, job.width, job.heads),
                rows_map(job.keys, job.width, key_heads),
                rows_map(job.values, job.value_width, key_heads),
                rows_map(job.upstream, job.value_width, job.heads),
                job.bias.data ? bias_map(job) : CUtensorMap{},
                job,
                share_of(job, parts, keys, std::int64_t{queries} * summed_heads, multiprocessors),
                share_of(job, job.heads, queries, keys, multiprocessors),
                summed_heads != job.summed_heads};
  if (params.writes_parts) {
    const auto parts_at = [&](float* start, std::int64_t width) {
      return Rows{start, width * keys * parts, width * keys, width};
    };
    params.job.summed_heads = summed_heads;
    params.job.key_gradient = parts_at(job.spare, job.width);
    params.job.value_gradient =
        parts_at(job.spare + job.batch * params.job.key_gradient.batch_stride, job.value_width);
  }

  if (job.output.data) {
    const std::int64_t rows = std::int64_t{job.batch} * job.heads * queries;
    queue.launch({"attention_dots", type}, ceil_div(rows * kLanesForDot, kSmallThreads), kSmallThreads, job);
  }
  queue.launch({"attention_grad", type, std::max(job.width, job.value_width) > kBox ? "128" : "64",
                job.bias.data ? "biased" : "plain", "shared"},
               params.key_share.blocks + params.query_share.blocks, kThreads, params, nullptr, kSharedBytes);
  if (!params.writes_parts) return;
  const auto add_parts = [&](const Rows& from, const Rows& to, int width) {
    const std::int64_t vectors = std::int64_t{job.batch} * key_heads * keys * width / 4;
    queue.launch({"attention_heads", type}, ceil_div(vectors, kSmallThreads), kSmallThreads,
                 PartsParams{from, to, key_heads, keys, width, parts / key_heads, vectors});
  };
  add_parts(params.job.key_gradient, job.key_gradient, job.width);
  add_parts(params.job.value_gradient, job.value_gradient, job.value_width);
}

}  // namespace detshim::attention_grad
