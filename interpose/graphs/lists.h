// The calls that list a graph's nodes and edges. They show a chain as one node, its last, so that the program
// has no handle with which to run something in the middle of it.
#pragma once

#include <cuda.h>

#include <functional>

#include "runtime/graphs.h"

namespace detshim {

// A call that fills up to two arrays of nodes and one of edges' data, each of which may be null.
struct Listing {
  CUgraphNode* nodes;
  CUgraphNode* ends;
  CUgraphEdgeData* edges;
  std::size_t* count;
};
enum class Listed : std::uint8_t { nodes, neighbours, edges };

CUresult list_as_program_sees(Listed what, const Listing& wanted,
                              const std::function<CUresult(const Listing&)>& call);

}  // namespace detshim
