// A convolution's entry in the lock file. While it is recorded, the program may run any of the deterministic
// engines of cuDNN's first list, and the one that it ran last is its winner.
#pragma once

#include <vector>

#include "interpose/steer/cudnn/engine_order.h"
#include "interpose/steer/cudnn/records.h"

namespace detshim::cudnn {

// Moves the locked engine to the front. If there is none and the run records, returns a contender for each of
// the deterministic engines, which come first.
std::vector<Contender> apply_lock(const Library& library, const Record& heuristics,
                                  const GraphConvolution& convolution, Listing& listing);

}  // namespace detshim::cudnn
