// Traces launches for `detshim check`, and picks those that `detshim hunt` replays.
#pragma once

#include <functional>

#include "interpose/launch/observers.h"

namespace detshim::inspect {

// `run` makes the launch, redirected or not.
CUresult on_launch(const Launch& launch, const Kernel& kernel, const std::function<CUresult()>& run);

// A hunt cannot replay it.
void on_node(const Kernel& kernel);

// Words that point at mapped memory count as 0, since addresses move from run to run.
std::uint64_t hash_without_addresses(const void* data, std::size_t bytes);

}  // namespace detshim::inspect
