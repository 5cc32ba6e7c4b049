#include "replacements/primitives/scatter_add.h"

#include <algorithm>

#include "runtime/queue.h"

namespace detshim {
namespace {

constexpr std::int64_t kMaxElements = std::int64_t{scatter::kTile} * scatter::kMaxTiles;
constexpr std::int64_t kMaxOutputs = std::int64_t{scatter::kSlots} << scatter::kMaxBucketsLog2;

// Changes the speed and never the result.
scatter::Buckets plan_buckets(std::int64_t elements, std::int64_t outputs) {
  constexpr std::int64_t kSumsInBucket = 8192;
  constexpr int kEnoughToFillTheGpu = 256;
  const std::int64_t wanted = std::min(std::max<std::int64_t>(elements / kSumsInBucket, kEnoughToFillTheGpu),
                                       outputs >> scatter::kStretchLog2);
  scatter::Buckets buckets{0};
  while (buckets.count() < wanted || outputs > scatter::kSlots << buckets.log2) ++buckets.log2;
  return buckets;
}

void add_batch(Queue& queue, const ReduceByKey& job, std::int64_t first_row, std::int64_t rows) {
  scatter::Params params{};
  params.keys = job.keys_from(first_row);
  params.keys.range = static_cast<std::uint32_t>(job.segments);
  params.data = job.data_from(first_row);
  params.out = job.out;
  params.rows = static_cast<int>(rows);
  params.width = scatter::Width::of(static_cast<int>(job.width));
  params.tiles = static_cast<int>(ceil_div(rows * job.width, scatter::kTile));
  params.buckets = plan_buckets(rows * job.width, job.segments * job.width);

  const std::size_t sum_bytes = sizeof(scatter::TileSum) * params.tiles * scatter::kTile;
  const auto scratch =
      queue.scratch(sum_bytes + sizeof(std::uint16_t) * params.tiles * params.buckets.count());
  const auto read_terms = [&](std::string_view kernel, int blocks) {
    if (const ComputedRows* computed = job.computed) {
      queue.launch({computed->op_name, name_of(computed->dtype), kernel}, blocks, scatter::kThreads,
                   WithOrigin{params, first_row}, computed->description);
    } else {
      queue.launch({"scatter", kernel, name_of(job.dtype)}, blocks, scatter::kThreads, params);
    }
  };
  if (!scratch) return read_terms("alone", params.buckets.count());
  params.sums = reinterpret_cast<scatter::TileSum*>(scratch.data());
  params.ends = reinterpret_cast<std::uint16_t*>(scratch.data() + sum_bytes);
  read_terms("tiles", params.tiles);
  queue.launch({"scatter_buckets", name_of(job.dtype)}, params.buckets.count(), scatter::kThreads, params);
}

}  // namespace

bool can_scatter_add(const ReduceByKey& job) {
  return !job.product && job.dtype != DType::f64 && job.width > 0 && job.width <= scatter::Width::kMax &&
         job.segments > 0 && job.segments <= kMaxOutputs / job.width;
}

// Changing a number here changes results: see CHANGELOG.md.
bool should_scatter_add(const ReduceByKey& job) {
  if (job.sorted || !can_scatter_add(job)) return false;
  // The cost grows with the elements and the outputs here, and a sort's with the rows.
  const bool has_few_elements = job.width <= 3 || (job.width <= 32 && job.rows <= (3 << 19) / job.width);
  return job.rows > 4096 && has_few_elements && job.segments * job.width / 32 <= job.rows;
}

void scatter_add(Queue& queue, const ReduceByKey& job) {
  const std::int64_t batch = kMaxElements / job.width;
  for (std::int64_t row = 0; row < job.rows; row += batch) {
    add_batch(queue, job, row, std::min(batch, job.rows - row));
  }
}

}  // namespace detshim
