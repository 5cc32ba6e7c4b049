// For attention with one query, cuDNN prefers a kernel whose warps add up the softmax's sum with atomics, and
// does not mark it. Its other kernels do not share the keys out among blocks, and can take ten times as long.
// So detshim's own runs where it can.
#pragma once

#include "interpose/steer/cudnn/attention_graph.h"
#include "interpose/steer/cudnn/engine_order.h"

namespace detshim::cudnn {

// Whether the graph is a forward pass of attention with one query for each head.
bool is_decoding(const Record& graph);

void put_atomic_decoding_last(const Library& library, Listing& listing);

// Nothing if cuDNN's kernels are to run.
std::optional<AttentionGraph> own_decoding_of(const Library& library, const Record& graph);

Status run_decoding(Execute real, Handle handle, const AttentionGraph& graph, const Record& plan,
                    Descriptor pack);

}  // namespace detshim::cudnn
