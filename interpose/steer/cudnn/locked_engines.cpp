#include "interpose/steer/cudnn/locked_engines.h"

#include <algorithm>

#include "base/formatted.h"
#include "interpose/lock/choices.h"

namespace detshim::cudnn {
namespace {

std::string facts_of(const Record& record) {
  std::string text;
  for (const auto& [name, value] : record.attributes) {
    text += formatted("{}:{}", name, value.real);
    for (const std::int64_t integer : value.integers) text += formatted(",{}", integer);
    for (const auto& child : value.records) text += formatted("({})", facts_of(*child));
    text += ';';
  }
  return text;
}

// By its number and knobs, since its place in the list can follow the release.
std::string spelling_of(const Library& library, Descriptor config) {
  const auto engine = std::move(library.children_of(config, kConfigEngine, kEngine, 1).at(0));
  std::string text =
      formatted("engine={}", library.number_in(engine.get(), kEngineIndex, kTypeInt64, "describe an engine"));
  for (const auto& [knob, value] : library.knobs_of(config)) text += formatted(",knob{}={}", knob, value);
  return text;
}

}  // namespace

std::vector<Contender> apply_lock(const Library& library, const Record& heuristics,
                                  const GraphConvolution& convolution, Listing& listing) {
  if (!has_lock() || listing.takes_own_kernel || listing.deterministic < 2 ||
      std::ranges::count(heuristics[kHeuristicsMode].integers, kFallbackHeuristics) > 0)
    return {};
  constexpr std::array kNames{"forward", "data_gradient", "filter_gradient"};
  const LockedChoice choice = choice_of("cudnn", kNames.at(static_cast<std::size_t>(convolution.direction)),
                                        formatted("{} {}", library.version(), facts_of(heuristics)));
  const auto engines = std::span(listing.configs).first(listing.deterministic);
  const auto spelling = [&library](const Library::Owned& config) {
    return spelling_of(library, config.get());
  };
  auto place = engines.end();
  const auto find = [&](const std::string& winner) {
    place = std::ranges::find(engines, winner, spelling);
    return place != engines.end();
  };
  std::vector<Contender> contenders;
  if (replay(kConvolutionSteering, choice, find)) {
    std::rotate(engines.begin(), place, place + 1);
  } else if (is_recording()) {
    for (const Library::Owned& config : engines) contenders.push_back({choice, spelling(config)});
  }
  return contenders;
}

}  // namespace detshim::cudnn
