// Changing the rules in this file changes results: see CHANGELOG.md.
#include "interpose/steer/cudnn/engine_order.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "replacements/ops/convolution/op.h"

namespace detshim::cudnn {
namespace {

struct UnmarkedEngine {
  std::size_t first_version;
  std::size_t fixed_version;
  int architecture;
  ConvDirection direction;
  std::int64_t index;
};

// Seen to vary in 9.23.1 (PyTorch's issue 188288). It is kept on other GPUs, where depthwise models are
// several times slower without it.
constexpr std::array kUnmarkedEngines{UnmarkedEngine{92300, 92400, 86, ConvDirection::forward, 5}};

// Nothing if cuDNN will not say.
std::optional<Notes> notes_of(const Library& library, Descriptor config, const Engines& unmarked) {
  const auto owned = library.create(kEngine);
  Descriptor engine = owned.get();
  std::int64_t count = 0;
  if (library.get_attribute(config, kConfigEngine, kTypeDescriptor, 1, &count, static_cast<void*>(&engine)) !=
      kSuccess) {
    return std::nullopt;
  }
  std::array<int, 64> notes{};
  if (library.get_attribute(engine, kEngineNumericalNotes, kTypeNumericalNote, notes.size(), &count,
                            notes.data()) != kSuccess) {
    return std::nullopt;
  }
  Notes result(notes.begin(), notes.begin() + std::clamp<std::int64_t>(count, 0, notes.size()));
  if (unmarked.empty()) return result;
  std::int64_t index = 0;
  if (library.get_attribute(engine, kEngineIndex, kTypeInt64, 1, &count, &index) != kSuccess)
    return std::nullopt;
  if (unmarked.contains(index)) result.insert(kNondeterministicNote);
  return result;
}

// Where cuDNN favours atomics for a narrow filter gradient, its other engines fill a corner of a large tile.
bool own_kernel_is_faster(const ConvGeometry& geometry, const Notes& favourite) {
  return favourite.contains(kNondeterministicNote) && is_narrow_filter_gradient(geometry) &&
         geometry.groups() == 1 && geometry.filters() <= 2 * kNarrowConvTile;
}

}  // namespace

std::vector<std::size_t> engine_order(std::span<const Notes> notes, std::optional<std::int64_t> filter_taps) {
  std::vector<std::size_t> order(notes.size());
  std::iota(order.begin(), order.end(), 0);
  const auto others = std::ranges::stable_partition(
      order, [&](std::size_t i) { return !notes[i].contains(kNondeterministicNote); });

  // cuDNN can rank an FFT first for a small filter, where its dozen launches lose to one on tensor cores.
  constexpr std::int64_t kMostSmallTaps = 9;
  if (!order.empty() && notes[order[0]].contains(kFftNote) && filter_taps && *filter_taps <= kMostSmallTaps) {
    std::stable_partition(order.begin(), others.begin(), [&](std::size_t i) {
      return notes[i].contains(kTensorCoreNote) && !notes[i].contains(kNarrowsInputsNote) &&
             !notes[i].contains(kFftNote);
    });
  }
  return order;
}

Engines unmarked_engines(std::size_t version, ConvDirection direction, std::optional<int> (*architecture)()) {
  Engines engines;
  for (const UnmarkedEngine& engine : kUnmarkedEngines) {
    if (version >= engine.first_version && version < engine.fixed_version && direction == engine.direction &&
        architecture().value_or(engine.architecture) == engine.architecture)
      engines.insert(engine.index);
  }
  return engines;
}

std::optional<bool> is_deterministic(const Library& library, Descriptor config, const Engines& unmarked) {
  const auto notes = notes_of(library, config, unmarked);
  return notes ? std::optional(!notes->contains(kNondeterministicNote)) : std::nullopt;
}

Status list_deterministic_first(const Library& library, Descriptor heuristics,
                                const std::optional<ConvGeometry>& geometry, Listing& listing,
                                const Engines& unmarked) {
  std::int64_t total = 0;
  Status status = library.get_attribute(heuristics, kHeuristicsResults, kTypeDescriptor, 0, &total, nullptr);
  if (status != kSuccess || total == 0) return status;
  std::vector<Library::Owned> listed;
  std::vector<Descriptor> list(total);
  for (Descriptor& config : list) config = listed.emplace_back(library.create(kEngineConfig)).get();
  status = library.get_attribute(heuristics, kHeuristicsResults, kTypeDescriptor, std::ssize(list), &total,
                                 static_cast<void*>(list.data()));
  if (status != kSuccess) return status;

  std::vector<Notes> notes(std::min<std::size_t>(total, list.size()));
  for (std::size_t i = 0; i < notes.size(); ++i)
    notes[i] = notes_of(library, list[i], unmarked).value_or(Notes{kNondeterministicNote});
  for (const std::size_t place :
       engine_order(notes, geometry ? std::optional(geometry->w.pixels()) : std::nullopt))
    listing.configs.push_back(std::move(listed[place]));
  listing.deterministic =
      std::ranges::count_if(notes, [](const Notes& own) { return !own.contains(kNondeterministicNote); });
  listing.takes_own_kernel = geometry && !notes.empty() && own_kernel_is_faster(*geometry, notes[0]);
  return kSuccess;
}

}  // namespace detshim::cudnn
