// Launches that can run at the same time must mark their pages in the pool with different stamps.
#pragma once

#include <cuda.h>

#include <memory>

#include "rewrite/accumulate/job.h"

namespace detshim::rewriter {

inline constexpr Word kStamps = Word{1} << (64 - kStampShift);

// For this thread's next launch on a stream that is not capturing.
Word stamp_for(CUstream stream);

// For a graph's node. No other gets it while it is held, nor for a long time after. Throws Declined.
using HeldStamp = std::shared_ptr<const Word>;
HeldStamp hold_stamp();

}  // namespace detshim::rewriter
