// The one path from a launch that needs a remedy to its plan, for redirects and rewritten kernels, on streams
// and in graphs.
#pragma once

#include <functional>

#include "interpose/launch/kernel.h"
#include "runtime/plan.h"

namespace detshim {

// Plans the launch, has `place` carry that out, and counts the outcome. `place` returns false if the original
// ran and its result was kept, and may throw Declined while it has changed nothing.
//
// Returns false if the original must run after all. A DriverError goes to the program: once part of a plan is
// enqueued, the original must not run.
bool apply_remedy(const Launch& launch, const Kernel& kernel, bool is_graph_node,
                  const std::function<bool(const Plan&)>& place);

}  // namespace detshim
