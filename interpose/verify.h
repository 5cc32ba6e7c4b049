// DETSHIM_VERIFY: checks a redirect against the kernel that it replaces.
#pragma once

#include <functional>
#include <span>

#include "interpose/kernels.h"
#include "replacements/footprint.h"

namespace detshim {

// Runs both from the same output, and waits for them. If they disagree, the job gets the original's result.
// Returns whether the replacement's was kept.
bool run_both(const Kernel& kernel, std::span<const Footprint> footprints, CUstream stream,
              const std::function<void()>& replacement, const std::function<CUresult()>& original);

}  // namespace detshim
