#include "interpose/steer/cudnn/decoding.h"

#include <algorithm>

#include "base/formatted.h"
#include "interpose/launch/contexts.h"
#include "interpose/report/log.h"
#include "interpose/report/summary.h"
#include "replacements/primitives/attention_decoding.h"

namespace detshim::cudnn {
namespace {

// From this release on, the kernel adds in order.
constexpr std::size_t kMendedVersion = 92800;

// By its knobs, which cuDNN renumbered between 9.22 and 9.24. One that this misses is named at its launch.
bool is_atomic_kernel(std::map<std::int64_t, std::int64_t> knobs) {
  return knobs.contains(kTileRowsKnob) ? knobs[kKernelKnob] == 2 && knobs[kTileRowsKnob] == 0
                                       : knobs[kKernelKnob] == 35;
}

void log_why_left(const Declined& declined) {
  log(LogLevel::debug, formatted("attention with one query is left to cuDNN: {}", declined.what()));
}

}  // namespace

bool is_decoding(const Record& graph) {
  const auto has_one_row = [](const Record& tensor) {
    const auto& sizes = tensor[kTensorDimensions].integers;
    return sizes.size() == 4 && sizes[2] == 1;
  };
  // The front end writes attention as one operation, or as two products with a softmax between.
  int products = 0;
  for (const auto& operation : graph[kGraphOperations].records) {
    if (const auto queries = operation->child(kAttentionQueries)) return has_one_row(*queries);
    if (const auto left = operation->child(kMatmulA)) {
      if (!has_one_row(*left)) return false;
      ++products;
    }
  }
  return products == 2;
}

void put_atomic_decoding_last(const Library& library, Listing& listing) {
  const auto repeats = [&library](const Library::Owned& config) {
    return !is_atomic_kernel(library.knobs_of(config.get()));
  };
  if (library.version() >= kMendedVersion || std::ranges::is_partitioned(listing.configs, repeats)) return;
  std::ranges::stable_partition(listing.configs, repeats);
  tally(Outcome::steered, kCudnnAttention, "an engine without atomics for one query").add();
}

std::optional<AttentionGraph> own_decoding_of(const Library& library, const Record& graph) {
  if (library.version() >= kMendedVersion) return std::nullopt;
  try {
    AttentionGraph read(graph[kGraphOperations].records);
    expect(attention_decoding::can_decode(read.shape()), "sizes and strides that detshim's kernel takes");
    return read;
  } catch (const Declined& declined) {
    log_why_left(declined);
    return std::nullopt;
  }
}

// The plan is the first of the list as it was put in order, so it repeats too.
Status run_decoding(Execute real, Handle handle, const AttentionGraph& graph, const Record& plan,
                    Descriptor pack) {
  try {
    const attention_grad::Job job = graph.bind(bindings_in(pack));
    if (!attention_decoding::can_decode(job)) throw Declined("a tensor is not aligned to 16 bytes");
    if (attention_decoding::bytes_for_parts(job) > 0 && !(job.workspace && plan.was_asked_for_workspace))
      throw Declined("its call has no workspace");
    enqueue_replacement(Library::of(real).stream_of(handle),
                        [&job](Queue& queue) { attention_decoding::decode(queue, job); });
    static Tally& replaced =
        tally(Outcome::redirected, kCudnnAttention, "detshim's own kernel for one query");
    replaced.add();
    return kSuccess;
  } catch (const Declined& declined) {
    log_why_left(declined);
    return real(handle, plan.descriptor, pack);
  }
}

}  // namespace detshim::cudnn
