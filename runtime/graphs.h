// What scratch and the hooks both need to know about CUDA graphs.
#pragma once

#include <cuda.h>

#include <memory>
#include <span>
#include <vector>

namespace detshim {

using Nodes = std::vector<CUgraphNode>;

// The other ends of a node's edges, and each edge's data.
struct Neighbours {
  Nodes nodes;
  std::vector<CUgraphEdgeData> edges;
};

// These throw DriverError.
Nodes nodes_of(CUgraph graph);
Neighbours dependencies_of(CUgraphNode node);
Neighbours dependents_of(CUgraphNode node);

// Whether each of `firsts` is one of `lasts`, or has to finish before one of them starts.
bool come_before(Nodes firsts, Nodes lasts);

// Keeps `kept` until the graph, and all that is made from it from now on, is gone and has finished.
CUuserObject tie_to_graph(CUgraph graph, std::shared_ptr<const void> kept);

}  // namespace detshim
