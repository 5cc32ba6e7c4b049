// The calls that list a graph's nodes and edges. They show a rewritten kernel as one node, its fold, so that
// the program has no handle with which to run something between the two.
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

CUgraphNode kernel_node_of(CUgraphNode node);
CUgraphNode fold_node_of(CUgraphNode node);

template <Listed kWhat>
CUresult on_list_nodes(CUresult (*real)(CUgraph, CUgraphNode*, std::size_t*), CUgraph graph,
                       CUgraphNode* nodes, std::size_t* count) {
  return list_as_program_sees(kWhat, {nodes, nullptr, nullptr, count},
                              [&](const Listing& into) { return real(graph, into.nodes, into.count); });
}

// `EdgeData` is a pointer to it, or nothing for the older form.
template <class... EdgeData>
struct Lists {
  template <CUgraphNode (*kEnd)(CUgraphNode)>
  static CUresult neighbours(CUresult (*real)(CUgraphNode, CUgraphNode*, EdgeData..., std::size_t*),
                             CUgraphNode node, CUgraphNode* nodes, EdgeData... edges, std::size_t* count) {
    return list_as_program_sees(Listed::neighbours, {nodes, nullptr, {edges...}, count},
                                [&](const Listing& into) {
                                  return real(kEnd(node), into.nodes, EdgeData(into.edges)..., into.count);
                                });
  }

  static CUresult edges(CUresult (*real)(CUgraph, CUgraphNode*, CUgraphNode*, EdgeData..., std::size_t*),
                        CUgraph graph, CUgraphNode* from, CUgraphNode* to, EdgeData... edges,
                        std::size_t* count) {
    return list_as_program_sees(Listed::edges, {from, to, {edges...}, count}, [&](const Listing& into) {
      return real(graph, into.nodes, into.ends, EdgeData(into.edges)..., into.count);
    });
  }
};

}  // namespace detshim
