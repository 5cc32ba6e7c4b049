// Kernel nodes that a program sets by hand. Captured ones come through the launch hooks. Each call that sets
// one counts it, and chains.h says what a plan becomes.
#pragma once

#include <cuda.h>

#include <functional>
#include <span>

#include "interpose/graphs/chains.h"

namespace detshim {

// Returns the last node of its chain, or null if the program's own node is to be added. These throw
// DriverError.
CUgraphNode add_chain(CUgraph graph, std::span<const CUgraphNode> dependencies, const KernelNode& node);

// Changes `node`, in its graph or else in `executable`. `set_original` gives one node the program's own
// kernel.
CUresult set_node(CUgraphExec executable, CUgraphNode node, const KernelNode& description,
                  const std::function<CUresult(CUgraphNode)>& set_original);

// Puts the program's kernel back into a replacement's chain, for good.
void keep_original(const Chain& chain);

}  // namespace detshim
