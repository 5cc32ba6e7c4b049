// Changing a number in this file changes results: see CHANGELOG.md.
#include "replacements/primitives/row_reduce.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/arithmetic.h"
#include "runtime/queue.h"

namespace detshim {
namespace {

constexpr std::int64_t kWantedRowBlocks = 1024;
constexpr std::int64_t kMaxRowChunks = 256;
constexpr std::int64_t kMinChunkPacks = std::int64_t{kRowReduceThreads} * 16;
constexpr std::int64_t kPacksForEachThread = 4;

std::string_view name_of(RowOp op) {
  return std::array{"sum", "sum_exp", "max"}[static_cast<std::size_t>(op)];
}

}  // namespace

void row_reduce(Queue& queue, const RowReduce& job) {
  if (job.rows == 0) return;
  const int element_bytes = size_of(job.dtype);
  const bool packed = job.length * element_bytes % kVectorBytes == 0;
  RowReduceParams params{};
  params.job = job;
  params.row_packs = packed ? job.length * element_bytes / kVectorBytes : job.length;
  params.aligned = is_vector_aligned(job.data);
  const std::int64_t packs = params.row_packs * job.planes;
  if (packs == 0 && !job.overwrite) return;
  params.chunks = static_cast<int>(std::clamp(std::min(kWantedRowBlocks / job.rows, packs / kMinChunkPacks),
                                              std::int64_t{1}, kMaxRowChunks));
  params.chunk_packs = ceil_div(packs, params.chunks);
  const auto threads = static_cast<int>(std::clamp<std::uint64_t>(
      std::bit_ceil(static_cast<std::uint64_t>(params.chunk_packs / kPacksForEachThread)), kWarp,
      kRowReduceThreads));

  const auto scratch =
      queue.scratch(params.chunks > 1 ? params.chunks * job.rows * size_of(accumulator_of(job.dtype)) : 0);
  params.partials = scratch.data();
  queue.launch({"row_reduce", name_of(job.dtype), name_of(job.op), packed ? "packed" : "single"},
               job.rows * (scratch ? params.chunks : 1), threads, params);
  if (scratch) combine_chunks(queue, job, params.chunks, scratch.data());
}

void combine_chunks(Queue& queue, const RowReduce& job, int chunks, void* partials) {
  queue.launch({"row_reduce", name_of(job.dtype), name_of(job.op), "finish"}, ceil_div(job.rows, kWarp),
               std::min(kRowReduceThreads, static_cast<int>(ceil_div(chunks, kChunksInWarp)) * kWarp),
               RowReduceParams{job, 0, 0, chunks, false, partials});
}

}  // namespace detshim
