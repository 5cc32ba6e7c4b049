// Changing a number in this file changes results: see CHANGELOG.md.
#include "replacements/primitives/column_sums.h"

#include <algorithm>
#include <bit>

#include "replacements/primitives/row_reduce.h"
#include "runtime/queue.h"

namespace detshim {
namespace {

constexpr std::int64_t kMaxChunks = 256;
constexpr std::int64_t kLeastTermsInThread = 32;

int lanes_log2_for(const ColumnSums& job) {
  const std::int64_t terms = job.steps * job.step_terms;
  const bool fills_the_gpu = job.columns >= job.wanted_blocks * kColumnThreads && job.interleaved;
  if (terms <= 2 * kLeastTermsInThread || (fills_the_gpu && terms <= 1024)) return kColumnThreadsLog2;
  // Eight lanes still fill a line of memory, and a width that divides the columns leaves none idle.
  const int dividing = std::countr_zero(static_cast<unsigned>(job.columns));
  return job.interleaved ? std::min(dividing >= 3 ? dividing : ceil_log2(job.columns), ceil_log2(kWarp)) : 0;
}

}  // namespace

void column_sums(Queue& queue, const ColumnSums& job, std::string_view op_name, DType dtype,
                 const void* description) {
  if (job.columns == 0 || job.steps == 0) return;
  const int lanes_log2 = lanes_log2_for(job);
  const std::int64_t blocks = ceil_div(job.columns, 1 << lanes_log2);
  const std::int64_t turns = job.steps >> (kColumnThreadsLog2 - lanes_log2);
  const std::int64_t most_chunks = lanes_log2 == kColumnThreadsLog2 ? 1 : kMaxChunks;
  const std::int64_t chunks =
      std::clamp(std::min({job.wanted_blocks / blocks, turns, turns * job.step_terms / kLeastTermsInThread}),
                 std::int64_t{1}, most_chunks);

  const auto scratch =
      queue.scratch(chunks > 1 ? chunks * job.outputs * size_of(accumulator_of(job.dtype)) : 0);
  queue.launch({op_name, name_of(dtype)}, blocks * (scratch ? chunks : 1), kColumnThreads,
               ColumnSumsParams{job.out, job.outputs, static_cast<unsigned>(job.columns), lanes_log2,
                                static_cast<unsigned>(blocks), static_cast<unsigned>(chunks), scratch.data()},
               description);
  if (scratch)
    combine_chunks(queue, {.dtype = job.dtype, .rows = job.outputs, .out = job.out}, static_cast<int>(chunks),
                   scratch.data());
}

}  // namespace detshim
