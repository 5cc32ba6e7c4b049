// The one path from a launch that needs a remedy to its plan, for redirects and rewritten kernels, on streams
// and in graphs.
#pragma once

#include <functional>

#include "interpose/launch/kernel.h"
#include "runtime/plan.h"

namespace detshim {

struct Route {
  bool is_graph_node;
  // The kernel as it would be judged without its signature, for a launch that the replacement does not take.
  std::function<const Kernel*()> by_code;
  // Returns false if the original ran and its result was kept, and may throw Declined while it has changed
  // nothing.
  std::function<bool(const Kernel&, const Plan&)> place;
};

// Plans the launch, has the route place it, and counts the outcome.
//
// Returns false if the original must run after all. A DriverError goes to the program: once part of a plan is
// enqueued, the original must not run.
bool apply_remedy(const Launch& launch, const Kernel& judged, const Route& route);

}  // namespace detshim
