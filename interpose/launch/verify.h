// Checks a redirect against the kernel that it replaces: always under DETSHIM_VERIFY, and at first on a
// release that its signature does not list.
#pragma once

#include <functional>
#include <span>

#include "interpose/launch/kernels.h"
#include "runtime/footprint.h"

namespace detshim {

bool needs_verifying(const Kernel& kernel);

// Runs both from the same output, and waits for them. If they disagree, the job gets the original's result.
// Returns whether the replacement's was kept. Throws Declined, with nothing run, if it may not go unchecked.
bool run_both(const Kernel& kernel, std::span<const Footprint> footprints, CUstream stream,
              const std::function<void()>& replacement, const std::function<CUresult()>& original);

}  // namespace detshim
