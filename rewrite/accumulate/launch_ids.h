// Launches that can run at the same time must mark their pages in the table with different launch ids.
#pragma once

#include <cuda.h>

#include <memory>

#include "rewrite/accumulate/job.h"

namespace detshim::rewriter {

inline constexpr Word kLaunchIds = Word{1} << (64 - kLaunchIdShift);

// For this thread's next launch on a stream that is not capturing.
Word launch_id_for(CUstream stream);

// For a graph's node. No other gets it while it is held, nor for a long time after. Throws Declined.
using HeldLaunchId = std::shared_ptr<const Word>;
HeldLaunchId hold_launch_id();

}  // namespace detshim::rewriter
