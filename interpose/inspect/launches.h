// Traces launches for `detshim check`, and picks those that `detshim hunt` replays.
#pragma once

#include <functional>

#include "formats/trace.h"
#include "interpose/launch/observers.h"

namespace detshim::inspect {

// `run` makes the launch, redirected or not.
CUresult on_launch(const Launch& launch, const Kernel& kernel, const std::function<CUresult()>& run);

// A hunt cannot replay it.
void on_node(const Kernel& kernel);

// `data` is the host's side of an upload or a download.
void on_copy(TraceLine::Kind kind, const void* data, std::size_t bytes);

}  // namespace detshim::inspect
