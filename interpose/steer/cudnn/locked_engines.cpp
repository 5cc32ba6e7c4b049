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
  const auto children = [&](Attribute name, DescriptorType type, std::size_t most) {
    std::vector<Library::Owned> owned;
    std::vector<Descriptor> list(most);
    for (Descriptor& child : list) child = owned.emplace_back(library.create(type)).get();
    std::int64_t count = 0;
    check(library.get_attribute(config, name, kTypeDescriptor, std::ssize(list), &count,
                                static_cast<void*>(list.data())),
          "describe an engine");
    owned.erase(owned.begin() + std::min(count, std::ssize(owned)), owned.end());
    return owned;
  };
  const auto number_in = [&](const Library::Owned& child, Attribute name, ValueType type) {
    return library.number_in(child.get(), name, type, "describe an engine");
  };
  constexpr std::size_t kMostKnobs = 64;
  std::map<std::int64_t, std::int64_t> knobs;
  for (const auto& knob : children(kConfigKnobs, kKnobChoice, kMostKnobs))
    knobs[number_in(knob, kKnobType, kTypeKnob)] = number_in(knob, kKnobValue, kTypeInt64);
  std::string text =
      formatted("engine={}", number_in(children(kConfigEngine, kEngine, 1).at(0), kEngineIndex, kTypeInt64));
  for (const auto& [knob, value] : knobs) text += formatted(",knob{}={}", knob, value);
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
