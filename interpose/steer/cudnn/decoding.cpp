#include "interpose/steer/cudnn/decoding.h"

#include <algorithm>

#include "interpose/report/summary.h"

namespace detshim::cudnn {
namespace {

// From this release on, the kernel adds in order.
constexpr std::size_t kMendedVersion = 92800;

// By its knobs, which cuDNN renumbered between 9.22 and 9.24. One that this misses is named at its launch.
bool is_atomic_kernel(std::map<std::int64_t, std::int64_t> knobs) {
  return knobs.contains(kTileRowsKnob) ? knobs[kKernelKnob] == 2 && knobs[kTileRowsKnob] == 0
                                       : knobs[kKernelKnob] == 35;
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

}  // namespace detshim::cudnn
