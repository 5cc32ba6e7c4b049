// Checks a plan against the kernel that it replaces: always under DETSHIM_VERIFY, and a redirect at first on
// a release that its signature does not list.
#pragma once

#include <functional>

#include "interpose/launch/kernel.h"
#include "runtime/plan.h"
#include "runtime/queue.h"

namespace detshim {

bool needs_verifying(const Kernel& kernel);

// Runs both from the same memory, and waits for them. If they disagree, the job gets the original's result.
// Returns whether the plan's was kept. Throws Declined, with nothing run, if it may not go unchecked.
bool run_both(const Kernel& kernel, const Plan& plan, Queue& queue,
              const std::function<CUresult()>& original);

// Calls `run` for a launch that cannot be compared, because of `why`. Throws Declined likewise.
void go_unverified(const Kernel& kernel, const std::string& why, const std::function<void()>& run);

}  // namespace detshim
