// Changing a number in this file changes results: see CHANGELOG.md.
#include "replacements/ops/convolution/op.h"

#include <algorithm>

#include "runtime/queue.h"

namespace detshim {
namespace {

constexpr std::int64_t kWantedBlocks = 512;
constexpr std::int64_t kMinSplitTerms = 128;

template <ConvDirection kDirection>
void run(Queue& queue, const Convolution& job, std::string_view name) {
  const ConvProduct<kDirection> product(job.geometry, 0);
  const std::int64_t groups = job.geometry.groups();
  const std::int64_t results = groups * product.rows() * product.columns();
  if (results == 0) return;
  const auto tiles = [&](int side) {
    return groups * ceil_div(product.rows(), side) * ceil_div(product.columns(), side);
  };
  const std::int64_t splits =
      std::max(std::min(kWantedBlocks / tiles(kConvTile), product.terms() / kMinSplitTerms), std::int64_t{1});

  const DType dtype = job.geometry.dtype;
  const auto scratch = queue.scratch(splits > 1 ? splits * results * size_of(accumulator_of(dtype)) : 0);
  const ConvParams params{job, round_up(ceil_div(product.terms(), splits), kConvTerms),
                          static_cast<int>(splits), scratch.data()};
  const std::int64_t parts = scratch ? splits : 1;
  if (is_narrow_filter_gradient(job.geometry)) {
    queue.launch({"narrow_filter_gradient"}, tiles(kNarrowConvTile) * parts, kNarrowConvThreads, params);
  } else {
    queue.launch({"conv", name, name_of(dtype)}, tiles(kConvTile) * parts, kConvThreads, params);
  }
  if (scratch)
    queue.launch({"conv_finish", name, name_of(dtype)}, ceil_div(results, kConvThreads), kConvThreads,
                 params);
}

}  // namespace

void convolve(Queue& queue, const Convolution& job) {
  using enum ConvDirection;
  switch (job.geometry.direction) {
    case forward: return run<forward>(queue, job, "forward");
    case data_gradient: return run<data_gradient>(queue, job, "data_gradient");
    case filter_gradient: return run<filter_gradient>(queue, job, "filter_gradient");
  }
}

}  // namespace detshim
