#include "replacements/primitives/plane_sums.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "replacements/primitives/scaled_sum.h"
#include "runtime/queue.h"

namespace detshim {
namespace {

constexpr int kLeastThreads = 256;
constexpr std::int64_t kBlocksToFillTheGpu = 256;

struct Launcher {
  Queue& queue;
  const PlaneSums& job;
  std::string_view op_name;
  const void* description;
  PlaneSumsParams params;

  [[nodiscard]] std::int64_t sum_bytes() const {
    return std::int64_t{2} * size_of(accumulator_of(job.dtype));
  }
  [[nodiscard]] std::int64_t steps() const { return params.end_step - params.first_step; }
  [[nodiscard]] std::int64_t surveyed_planes() const { return job.planes / job.planes_alike; }
  [[nodiscard]] std::int64_t tiles() const {
    return ceil_div(job.cells, queue.context().shared_limit() / sum_bytes() - 1);
  }

  void launch(std::string_view place, int threads, std::int64_t shared_bytes) {
    const std::int64_t groups = ceil_div(params.end_plane - params.first_plane, 1 << params.planes_log2);
    queue.launch({op_name, name_of(job.dtype), place}, groups * params.parts, threads, params, description,
                 static_cast<unsigned>(shared_bytes));
  }

  void sum_in_shared() {
    constexpr std::int64_t kSmallBytes = 24 << 10;  // eight such blocks fit on a multiprocessor
    constexpr std::int64_t kStepsInBlock = 2048;
    // An odd pitch keeps neighbouring planes in different banks.
    params.tile = ceil_div(job.cells, tiles()) | 1;
    params.parts = ceil_div(job.cells, params.tile);
    const auto bytes = [&] { return params.tile * sum_bytes() << params.planes_log2; };
    const auto should_double = [&] {
      const std::int64_t planes = 2 << params.planes_log2;
      if (job.planes / planes < kBlocksToFillTheGpu / 2 || planes > kLeastThreads) return false;
      if (job.interleaved && planes <= 8) return 2 * bytes() <= queue.context().shared_limit();
      return 2 * bytes() <= kSmallBytes && planes * steps() <= kStepsInBlock;
    };
    while (should_double()) ++params.planes_log2;
    const bool is_few =
        std::int64_t{job.planes} * params.parts >> params.planes_log2 < 2 * kBlocksToFillTheGpu;
    const std::int64_t threads = std::max(is_few ? steps() << params.planes_log2 : 0,
                                          ceil_div(bytes() * kLeastThreads, kSmallBytes + (4 << 10)));
    launch("shared", 1 << ceil_log2(std::clamp<std::int64_t>(threads, kLeastThreads, kMostPlaneThreads)),
           bytes());
  }

  struct Batches {
    unsigned tile;
    unsigned planes;
    std::int64_t bytes;
  };

  [[nodiscard]] Batches scratch_batches() const {
    constexpr std::int64_t kCachedBytes = 24 << 20;
    constexpr std::int64_t kMostBytes = 128 << 20;
    const std::int64_t tile = std::min<std::int64_t>(job.cells, kMostBytes / sum_bytes());
    const std::int64_t plane_bytes = tile * sum_bytes();
    const std::int64_t side_by_side =
        job.interleaved ? std::min<std::int64_t>(8, kMostBytes / plane_bytes) : 1;
    const std::int64_t planes =
        std::min<std::int64_t>(job.planes, std::max(kCachedBytes / plane_bytes, side_by_side));
    return {static_cast<unsigned>(tile), static_cast<unsigned>(planes), planes * plane_bytes};
  }

  // `sums` is empty.
  void sum_in_scratch(const Batches& batches, void* sums) {
    constexpr std::int64_t kItemsInThread = 4;
    params.sums = sums;
    params.tile = batches.tile;
    params.planes_log2 = job.interleaved ? std::min(ceil_log2(batches.planes), ceil_log2(kWarp)) : 0;
    for (params.first_plane = 0; std::cmp_less(params.first_plane, job.planes);
         params.first_plane += batches.planes) {
      params.end_plane = std::min<unsigned>(params.first_plane + batches.planes, job.planes);
      for (unsigned first = 0; std::cmp_less(first, job.cells); first += params.tile) {
        params.cells = {first, std::min(params.tile, job.cells - first)};
        for (const PlanePass pass : {PlanePass::mark, PlanePass::add, PlanePass::fold}) {
          params.pass = pass;
          params.parts = ceil_div(pass == PlanePass::fold ? params.cells.count : steps(),
                                  kItemsInThread * kLeastThreads >> params.planes_log2);
          // After a survey these often have nothing to do, and a block that only leaves takes time too.
          if (params.visits)
            params.parts = std::min<std::int64_t>(
                params.parts, ceil_div(4 * kBlocksToFillTheGpu << params.planes_log2, batches.planes));
          launch("scratch", kLeastThreads, 0);
        }
      }
    }
  }

  void sum_surveyed(void* ranges) {
    constexpr std::int64_t kMostVisitsToARange = 6;
    // Two blocks on a multiprocessor hide each other's waits. One has a larger tile, whose edges fewer ranges
    // cross.
    const int sharers = job.is_local ? 2 : 1;
    const std::int64_t tile_bytes =
        std::min<std::int64_t>(job.is_local ? 96 << 10 : INT_MAX, queue.context().shared_limit());
    const std::int64_t fewest_blocks = ceil_div(job.cells, tile_bytes / sum_bytes()) * job.planes;
    // Smaller tiles are free while they fill up the last wave of blocks.
    const std::int64_t wave = kBlocksToFillTheGpu / 2 * sharers;
    params.tile = ceil_div(job.cells, round_up(fewest_blocks, wave) / job.planes);
    params.ranges = static_cast<CellRange*>(ranges);
    params.most_visits = kMostVisitsToARange * surveyed_planes() * ceil_div(steps(), kWarp);
    params.parts = params.range_count / (kLeastThreads / kWarp * kRangesInWarp);
    params.end_plane = surveyed_planes();
    launch("survey", kLeastThreads, 0);
    params.end_plane = job.planes;
    params.parts = ceil_div(job.cells, params.tile);
    launch("surveyed_shared", kMostPlaneThreads / sharers, params.tile * sum_bytes());
  }

  // Each tile in shared memory has to go through its plane's steps, and only one block works on it.
  void run() {
    const bool is_lopsided = job.planes * tiles() < kBlocksToFillTheGpu / 8 && steps() > 16384;
    if (!is_lopsided && tiles() <= (job.is_local ? 2 : 4)) return sum_in_shared();
    params.range_count = ceil_div(steps(), std::int64_t{kWarp} * kRangesInRound) * kRangesInRound;
    const Batches batches = is_lopsided || !job.is_local ? scratch_batches() : Batches{};
    const std::size_t cleared_bytes = scratch_aligned(batches.bytes + sizeof(*params.visits));
    const std::size_t range_bytes =
        is_lopsided ? 0 : sizeof(CellRange) * surveyed_planes() * params.range_count;
    const auto scratch = queue.scratch(cleared_bytes + range_bytes);
    if (!scratch) return sum_in_shared();
    if (batches.bytes > 0) queue.zero(scratch.data(), cleared_bytes);
    if (!is_lopsided) {
      if (!job.is_local)
        params.visits = reinterpret_cast<unsigned long long*>(scratch.data() + batches.bytes);
      sum_surveyed(scratch.data() + cleared_bytes);
    }
    if (batches.bytes > 0) sum_in_scratch(batches, scratch.data());
  }
};

}  // namespace

void plane_sums(Queue& queue, const PlaneSums& job, std::string_view op_name, const void* description) {
  if (job.planes == 0 || job.cells == 0) return;
  const std::int64_t batch = std::max<std::int64_t>(ScaledSum<float>::kMaxTerms / job.step_terms, 1);
  for (std::int64_t step = 0; step < job.steps; step += batch) {
    PlaneSumsParams params{};
    params.out = job.out;
    params.outputs = job.outputs;
    params.cell_stride = job.cell_stride;
    params.end_plane = job.planes;
    params.first_step = step;
    params.end_step = std::min<std::int64_t>(step + batch, job.steps);
    params.cells = {0, static_cast<unsigned>(job.cells)};
    params.interleaved = job.interleaved;
    params.planes_alike = job.planes_alike;
    Launcher{queue, job, op_name, description, params}.run();
  }
}

}  // namespace detshim
