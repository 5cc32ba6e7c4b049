// The order in which a program is shown a convolution's engines.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "interpose/cudnn/library.h"
#include "replacements/convolution_geometry.h"

namespace detshim::cudnn {

using Notes = std::set<int>;  // an engine's numerical notes

// Places in cuDNN's list, which has an engine for each of `notes`.
std::vector<std::size_t> engine_order(std::span<const Notes> notes, std::optional<std::int64_t> filter_taps);

// Nothing if cuDNN will not say.
std::optional<bool> is_deterministic(const Library& library, Descriptor config);

// Fills `configs` like cuDNN's own call for the heuristics' results, but with the deterministic engines
// first.
Status list_deterministic_first(const Library& library, Descriptor heuristics,
                                const std::optional<ConvGeometry>& geometry, std::span<Descriptor> configs,
                                std::int64_t& count);

}  // namespace detshim::cudnn
