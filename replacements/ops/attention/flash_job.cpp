#include "replacements/ops/attention/flash_job.h"

#include <string>

namespace detshim {

std::optional<attention_grad::Job> flash_job(const Arguments& arguments) {
  using namespace attention_grad;
  if (!arguments.has("queries") || arguments.flag("has_parts") || arguments.real("kept_share") != 1 ||
      arguments.real("cap") != 0 || arguments.pointer("slopes") || arguments.pointer("key_padding") ||
      arguments.pointer("key_counts") || arguments.integer("key_heads") <= 0)
    return std::nullopt;
  const auto size = [&](const char* name) { return arguments.small_count(name); };
  const auto* starts = static_cast<const int*>(arguments.pointer("starts"));
  const auto* key_starts = static_cast<const int*>(arguments.pointer("key_starts"));
  const auto rows = [&](const char* name, const int* own_starts, std::int64_t batch, std::int64_t row,
                        std::int64_t head) {
    return Rows{arguments.pointer(name), own_starts ? 0 : batch, head, row, own_starts, row};
  };
  // Each list has the stride for the queries, the keys and the values.
  const auto strides = [&](const char* batch, const char* row, const char* head) {
    return std::array{arguments.counts(batch), arguments.counts(row), arguments.counts(head)};
  };
  const auto inputs = strides("batch_strides", "row_strides", "head_strides");
  const auto gradients = strides("gradient_batch_strides", "gradient_row_strides", "gradient_head_strides");
  const auto listed = [&](const char* name, const auto& lists, int i) {
    return rows(name, i == 0 ? starts : key_starts, lists[0].at(i), lists[1].at(i), lists[2].at(i));
  };
  const auto data = arguments.counts("data_strides");
  const auto reach = [&](const char* name) {
    return arguments.integer(name) < 0 ? kUnbounded : std::min(size(name), kUnbounded);
  };

  Job job;
  job.dtype = arguments.dtype("dtype");
  job.batch = size("batch");
  job.heads = size("heads");
  job.group = job.heads / size("key_heads");
  job.width = job.value_width = size("width");
  job.query_lengths = {size("query_count"), starts, true};
  job.key_lengths = {size("key_count"), key_starts, true};
  job.band = {-reach("keys_before"), reach("keys_after"), true};
  job.scale = static_cast<float>(arguments.real("scale"));
  job.queries = listed("queries", inputs, 0);
  job.keys = listed("keys", inputs, 1);
  job.values = listed("values", inputs, 2);
  job.upstream = rows("data", starts, data.at(0), data.at(1), data.at(2));
  job.key_gradient = listed("key_gradient", gradients, 1);
  job.value_gradient = listed("value_gradient", gradients, 2);

  // In its own buffers, each packed sequence is followed by room for a whole tile.
  const std::int64_t heads = job.heads;
  const std::int64_t padded = size("padded_query_count");
  const std::int64_t row = heads * size("padded_width");
  job.query_gradient = {
      arguments.pointer("out"), (starts ? kHeldRows : padded) * row, row / heads, row, starts, row};
  if (starts && arguments.flag("packs_log_sums")) {
    const std::int64_t total = size("total_queries");
    job.log_sums = rows("log_sums", starts, 0, 1, total);
    job.dots = {
        arguments.pointer("dots"), kHeldRows, total + std::int64_t{kHeldRows} * job.batch, 1, starts, 1};
  } else if (!arguments.flag("packs_log_sums")) {
    job.log_sums = rows("log_sums", nullptr, heads * job.query_lengths.most, 1, job.query_lengths.most);
    job.dots = rows("dots", nullptr, heads * padded, 1, padded);
  } else {
    return std::nullopt;
  }
  const auto number = [&](const char* name) { return std::stoi(std::string(arguments.option(name))); };
  job.flash_tile = {number("tile_rows"), size("padded_width"), number("warps_along_rows")};
  return job;
}

}  // namespace detshim
