// Attention's gradient, by PyTorch's own kernel where detshim's does not apply. The original's blocks share
// out the keys, and race to add to the queries' gradient. One block for each head does not race, but few
// heads do not fill the GPU. Then several blocks each make a partial sum. Whatever is unusual, or fails a
// check of the layout, gets one block, for which no layout is needed.
#include "replacements/ops/attention/op.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "replacements/ops/attention/flash_job.h"
#include "replacements/shared/plans.h"
#include "replacements/shared/rerun.h"
#include "runtime/queue.h"

namespace detshim {
namespace {

// Changing this number changes results: see CHANGELOG.md.
constexpr std::int64_t kMostPartialBytes = 96 << 20;
constexpr std::int64_t kFloatBytes = sizeof(float);

// A graph would keep its share for good, and some programs capture one for each layer.
std::int64_t room_for_partials(const Queue& queue) {
  if (queue.makes_graph()) return 0;
  return std::min<std::int64_t>(kMostPartialBytes, queue.context().scratch().limit() / 4);
}

void add_partials(Queue& queue, const attention::PartialSumsParams& params) {
  using namespace attention;
  queue.launch({"attention_parts"}, ceil_div(params.floats / kFloatsInThread, kThreads), kThreads, params);
}

// 0 unless it is a whole number of vectors that fits among the partial sums.
std::int64_t floats_in_partial(std::initializer_list<std::int64_t> sizes) {
  const std::int64_t floats = product_up_to(kMostPartialBytes / kFloatBytes, sizes).value_or(0);
  return floats > 0 && floats % attention::kFloatsInThread == 0 ? floats : 0;
}

// One batch entry of memory-efficient attention. Its blocks of keys are passed off as the entries of a batch.
class KeyBlocks {
 public:
  static constexpr std::int64_t kKeys = 64;

  KeyBlocks(const Arguments& arguments, std::int64_t entry) : heads_(arguments.shape().grid[1]) {
    const auto add = [&](std::string_view name, std::string_view stride, std::int64_t key_stride) {
      const auto start = std::bit_cast<std::int64_t>(arguments.pointer(name));
      if (start != 0)
        tensors_.push_back(
            {name, stride, start + entry * arguments.integer(stride) * kFloatBytes, key_stride});
    };
    add("queries", "queries_stride", 0);
    add("output", "output_stride", 0);
    add("data", "data_stride", 0);
    add("log_sums", "log_sums_stride", 0);
    add("dots", "dots_stride", 0);
    add("keys", "keys_stride", arguments.integer("key_row_stride"));
    add("values", "values_stride", arguments.integer("value_row_stride"));
    add("bias", "bias_stride", 1);
    add("key_gradient", "key_gradient_stride", heads_ * arguments.integer("width"));
    add("value_gradient", "value_gradient_stride", heads_ * arguments.integer("value_width"));
    add("bias_gradient", "bias_gradient_stride", 1);
  }

  // For `count` blocks of `keys` each. Their partial sums go to `partials`.
  [[nodiscard]] Rerun rerun(std::int64_t first_key, unsigned count, std::int64_t keys, void* partials) const {
    Rerun result{{1, heads_, count}, {{"key_count", keys}, {"out", std::bit_cast<std::int64_t>(partials)}}};
    for (const Tensor& tensor : tensors_) {
      result.changes.push_back({tensor.name, tensor.start + first_key * tensor.key_stride * kFloatBytes});
      result.changes.push_back({tensor.batch_stride, kKeys * tensor.key_stride});
    }
    return result;
  }

 private:
  struct Tensor {
    std::string_view name;
    std::string_view batch_stride;
    std::int64_t start;
    std::int64_t key_stride;
  };

  unsigned heads_;
  std::vector<Tensor> tensors_;
};

// The kernel can give each block a buffer of its own, as it does under PyTorch's deterministic mode.
Plan plan_flash_in_parts(const Arguments& arguments) {
  constexpr std::int64_t kRowsInTile = 128;
  const auto size = [&](const char* name) { return arguments.integer(name); };
  const Grid grid = arguments.shape().grid;
  if (size("batch") != grid[1] || size("heads") != grid[2] || arguments.pointer("starts") ||
      size("padded_query_count") != round_up(size("query_count"), kRowsInTile) ||
      size("padded_width") < size("width") || !is_vector_aligned(arguments.pointer("out")))
    return rerun_one_block_wide(arguments);
  if (arguments.flag("has_parts")) return rerun_once(arguments, {grid});
  const std::int64_t floats =
      floats_in_partial({grid[1], grid[2], size("padded_query_count"), size("padded_width")});
  if (floats == 0) return rerun_one_block_wide(arguments);

  auto* out = static_cast<float*>(arguments.pointer("out"));
  const auto run = [=](Queue& queue) {
    const auto count = static_cast<unsigned>(std::min<std::int64_t>(
        {grid[0], queue.context().multiprocessors() / (std::int64_t{grid[1]} * grid[2]),
         kMostPartialBytes / (floats * kFloatBytes)}));
    if (count < 2) return rerun(queue, arguments, {{1, grid[1], grid[2]}});
    const auto partials = queue.scratch(count * floats * kFloatBytes);
    // Fewer blocks would give other bits.
    if (!partials)
      throw Declined("scratch is too small, or other streams or graphs hold it; raise DETSHIM_SCRATCH");
    queue.zero(partials.data(), count * floats * kFloatBytes);
    rerun(
        queue, arguments,
        {{count, grid[1], grid[2]},
         {{"has_parts", 1}, {"part_stride", floats}, {"out", std::bit_cast<std::int64_t>(partials.data())}}});
    add_partials(queue, {reinterpret_cast<const float*>(partials.data()), out, floats,
                         static_cast<int>(count), false});
  };
  return {{}, run};
}

}  // namespace

Plan plan_flash_attention_grad(const Arguments& arguments) {
  const auto job = flash_job(arguments);
  const Grid grid = arguments.shape().grid;
  if (!job || std::cmp_not_equal(job->batch, grid[1]) || std::cmp_not_equal(job->heads, grid[2]))
    return plan_flash_in_parts(arguments);
  return {{}, [=](Queue& queue) {
            if (!can_run(*job, queue.context().architecture()))
              return plan_flash_in_parts(arguments).enqueue(queue);
            run(queue, *job);
          }};
}

// A block with one tile of keys writes its partial sum straight out, and leaves the workspace alone. The
// partial sums are added in the order of the keys, so it changes no bit how many a launch makes.
Plan plan_efficient_attention_grad(const Arguments& arguments) {
  constexpr std::int64_t kHeadsToFillTheGpu = 128;  // changes results
  constexpr std::int64_t kMostEntries = 65535;
  const auto size = [&](const char* name) { return arguments.integer(name); };
  const std::int64_t heads = arguments.shape().grid[1];
  const std::int64_t batch = arguments.shape().grid[2];
  const std::int64_t keys = size("key_count");
  const std::int64_t floats = floats_in_partial({heads, size("query_count"), size("width")});
  auto* out = static_cast<float*>(arguments.pointer("out"));
  void* workspace = arguments.pointer("workspace");
  // A causal mask and dropout follow a key's number, which would change.
  const bool is_plain = !arguments.flag("is_causal") && arguments.real("dropout") == 0 &&
                        !arguments.pointer("starts") && arguments.bits("packing") == 1;
  const bool fits = size("batch") == batch && size("heads") == heads && floats > 0 &&
                    size("out_stride") == floats && size("out_head_stride") == size("width") && workspace &&
                    is_vector_aligned(out) && is_vector_aligned(workspace);
  const std::int64_t whole_blocks = keys / KeyBlocks::kKeys;
  if (!is_plain || !fits || batch * heads >= kHeadsToFillTheGpu ||
      std::min(whole_blocks, kMostPartialBytes / (floats * kFloatBytes)) < 2 * batch)
    return rerun_one_block_wide(arguments);

  std::vector<KeyBlocks> entries;
  entries.reserve(batch);
  for (std::int64_t entry = 0; entry < batch; ++entry) entries.emplace_back(arguments, entry);
  const auto run = [=](Queue& queue) {
    // The workspace has room for a partial sum for each entry.
    std::int64_t count = std::clamp(room_for_partials(queue) / (floats * kFloatBytes), batch, kMostEntries);
    count = ceil_div(whole_blocks, ceil_div(whole_blocks, count));
    const auto scratch = queue.scratch(count > batch ? count * floats * kFloatBytes : 0);
    if (!scratch) count = std::min(count, batch);
    void* partials = scratch ? scratch.data() : workspace;
    for (std::int64_t entry = 0; entry < batch; ++entry) {
      for (std::int64_t first = 0; first < keys;) {
        const std::int64_t each = std::min(keys - first, KeyBlocks::kKeys);
        const auto blocks = static_cast<int>(std::min(count, (keys - first) / each));
        rerun(queue, arguments, entries[entry].rerun(first, blocks, each, partials));
        add_partials(queue,
                     {static_cast<const float*>(partials), out + entry * floats, floats, blocks, first > 0});
        first += blocks * each;
      }
    }
  };
  return {{}, run};
}

}  // namespace detshim
