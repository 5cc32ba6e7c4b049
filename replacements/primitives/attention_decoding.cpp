// Changing a number in this file changes results: see CHANGELOG.md.
#include "replacements/primitives/attention_decoding.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "runtime/queue.h"

namespace detshim::attention_decoding {
namespace {

std::int64_t blocks_for(const Params& params) {
  const Job& job = params.job;
  return std::int64_t{job.batch} * (job.heads / job.group) * params.tiles * params.parts;
}

Params shared_out(const Job& job) {
  constexpr std::int64_t kBlocksAtOnce = 396;  // on an H100; fixed, so that bits follow the shape alone
  constexpr int kKeysInRound = kKeysInStep * kWarpsInBlock;
  Params params{job, static_cast<int>(ceil_div(job.group, kHeadsInBlock)), 1, 0};
  // One wave of blocks, or so many that the last one does not matter.
  const std::int64_t whole = blocks_for(params);
  const std::int64_t wanted = (whole <= kBlocksAtOnce / 2 ? 1 : 4) * kBlocksAtOnce / whole;
  const std::int64_t parts = std::clamp<std::int64_t>(wanted, 1, std::int64_t{kPartsInTurn} * kPartsInTurn);
  const std::int64_t rounds = std::max<std::int64_t>(ceil_div(job.key_lengths.most, parts * kKeysInRound), 2);
  params.keys_in_part = static_cast<int>(rounds * kKeysInRound);
  params.parts = static_cast<int>(ceil_div(job.key_lengths.most, params.keys_in_part));
  return params;
}

}  // namespace

bool can_decode(const Job& job) {
  const auto is_width = [](int width) {
    return width <= kWidest && width % attention_grad::kShiftElements == 0;
  };
  return is_width(job.width) && is_width(job.value_width) && job.query_lengths.most == 1 &&
         std::int64_t{job.batch} * job.heads < attention_grad::kUnbounded &&
         std::ranges::all_of(std::array{job.queries, job.keys, job.values}, attention_grad::is_in_vectors);
}

std::int64_t bytes_for_parts(const Job& job) {
  const int parts = shared_out(job).parts;
  return parts > 1 ? std::int64_t{sizeof(Part)} * job.batch * job.heads * parts : 0;
}

void decode(Queue& queue, const Job& job) {
  const Params params = shared_out(job);
  const bool is_narrow = std::max(job.width, job.value_width) <= kWidest / 2;
  queue.launch({"decode", name_of(job.dtype), is_narrow ? "64" : "128"}, blocks_for(params),
               kWarpsInBlock * kWarp, params);
  if (params.parts == 1) return;
  queue.launch({"decode", name_of(job.dtype), "merge"}, std::int64_t{job.batch} * job.heads,
               static_cast<int>(ceil_div(params.parts, kPartsInTurn)) * kWidest, params);
}

}  // namespace detshim::attention_decoding
