// The order in which a program is shown a convolution's engines.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "interpose/steer/cudnn/gpu.h"
#include "interpose/steer/cudnn/library.h"
#include "replacements/ops/convolution/geometry.h"

namespace detshim::cudnn {

using Notes = std::set<int>;  // an engine's numerical notes

// Places in cuDNN's list, which has an engine for each of `notes`.
std::vector<std::size_t> engine_order(std::span<const Notes> notes, std::optional<std::int64_t> filter_taps);

using Engines = std::set<std::int64_t>;  // by cuDNN's own numbers

// The engines that vary although cuDNN does not mark them. `architecture` is asked only for a release that
// has any. If it cannot tell, those of every GPU count.
Engines unmarked_engines(std::size_t version, ConvDirection direction,
                         std::optional<int> (*architecture)() = current_architecture);

// Nothing if cuDNN will not say.
std::optional<bool> is_deterministic(const Library& library, Descriptor config, const Engines& unmarked = {});

struct Listing {
  std::vector<Library::Owned> configs;  // all of the heuristics' results, the deterministic engines first
  std::size_t deterministic = 0;
  bool takes_own_kernel = false;  // whichever of them the program runs
};

Status list_deterministic_first(const Library& library, Descriptor heuristics,
                                const std::optional<ConvGeometry>& geometry, Listing& listing,
                                const Engines& unmarked = {});

}  // namespace detshim::cudnn
