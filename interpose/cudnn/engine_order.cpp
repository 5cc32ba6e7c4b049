#include "interpose/cudnn/engine_order.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace detshim::cudnn {
namespace {

// Nothing if cuDNN will not say.
std::optional<Notes> notes_of(const Library& library, Descriptor config) {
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
  return Notes(notes.begin(), notes.begin() + std::clamp<std::int64_t>(count, 0, notes.size()));
}

}  // namespace

// Changing these rules changes results: see docs/upgrading.md.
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

std::optional<bool> is_deterministic(const Library& library, Descriptor config) {
  const auto notes = notes_of(library, config);
  return notes ? std::optional(!notes->contains(kNondeterministicNote)) : std::nullopt;
}

// A configuration cannot be copied, so cuDNN is asked twice: once to learn the list, and once with the
// program's descriptors shuffled. The first list cannot go into those: cuDNN 9.19 accepts a descriptor that
// it has filled before, but the new order does not take.
Status list_deterministic_first(const Library& library, Descriptor heuristics,
                                const std::optional<ConvGeometry>& geometry, std::span<Descriptor> configs,
                                std::int64_t& count) {
  std::int64_t total = 0;
  Status status = library.get_attribute(heuristics, kHeuristicsResults, kTypeDescriptor, 0, &total, nullptr);
  count = 0;
  if (status != kSuccess || total == 0) return status;
  std::vector<Library::Owned> temporaries;
  const auto fetch = [&](std::vector<Descriptor>& list) {
    for (Descriptor& config : list) {
      if (!config) config = temporaries.emplace_back(library.create(kEngineConfig)).get();
    }
    return library.get_attribute(heuristics, kHeuristicsResults, kTypeDescriptor, std::ssize(list), &total,
                                 static_cast<void*>(list.data()));
  };
  std::vector<Descriptor> probes(total);
  if (status = fetch(probes); status != kSuccess) return status;

  std::vector<Notes> notes(std::min<std::size_t>(total, probes.size()));
  for (std::size_t i = 0; i < notes.size(); ++i)
    notes[i] = notes_of(library, probes[i]).value_or(Notes{kNondeterministicNote});
  const auto order = engine_order(notes, geometry ? std::optional(geometry->w.pixels()) : std::nullopt);
  count = std::min(std::ssize(order), std::ssize(configs));
  std::vector<Descriptor> shuffled(probes.size());
  for (std::int64_t i = 0; i < count; ++i) shuffled[order[i]] = configs[i];
  return fetch(shuffled);
}

}  // namespace detshim::cudnn
