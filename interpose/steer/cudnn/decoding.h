// For attention with one query, cuDNN prefers a kernel whose warps add up the softmax's sum with atomics, and
// does not mark it. Its other kernels give each query to one warp.
#pragma once

#include "interpose/steer/cudnn/engine_order.h"
#include "interpose/steer/cudnn/records.h"

namespace detshim::cudnn {

// Whether the graph is a forward pass of attention with one query for each head.
bool is_decoding(const Record& graph);

void put_atomic_decoding_last(const Library& library, Listing& listing);

}  // namespace detshim::cudnn
