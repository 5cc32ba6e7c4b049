#include "runtime/graphs.h"

#include <set>

#include "runtime/driver.h"

namespace detshim {
namespace {

Neighbours neighbours_of(PFN_cuGraphNodeGetDependencies_v12030 list, CUgraphNode node) {
  std::size_t count = 0;
  check(list(node, nullptr, nullptr, &count), "list a graph node's edges");
  Neighbours found{Nodes(count), std::vector<CUgraphEdgeData>(count)};
  if (count > 0)
    check(list(node, found.nodes.data(), found.edges.data(), &count), "list a graph node's edges");
  return found;
}

}  // namespace

Nodes nodes_of(CUgraph graph) {
  std::size_t count = 0;
  check(driver().GraphGetNodes(graph, nullptr, &count), "list a graph's nodes");
  Nodes nodes(count);
  if (count > 0) check(driver().GraphGetNodes(graph, nodes.data(), &count), "list a graph's nodes");
  return nodes;
}

Neighbours dependencies_of(CUgraphNode node) {
  return neighbours_of(driver().GraphNodeGetDependencies, node);
}
Neighbours dependents_of(CUgraphNode node) {
  return neighbours_of(driver().GraphNodeGetDependentNodes, node);
}

// The nearest nodes come first, because the answer is nearly always close by.
bool come_before(Nodes firsts, Nodes lasts) {
  std::set<CUgraphNode> seen;
  for (std::size_t next = 0; next < lasts.size() && !firsts.empty(); ++next) {
    if (!seen.insert(lasts[next]).second) continue;
    std::erase(firsts, lasts[next]);
    if (firsts.empty()) break;
    const Nodes earlier = dependencies_of(lasts[next]).nodes;
    lasts.insert(lasts.end(), earlier.begin(), earlier.end());
  }
  return firsts.empty();
}

CUuserObject tie_to_graph(CUgraph graph, std::shared_ptr<const void> kept) {
  using Kept = std::shared_ptr<const void>;
  const auto on_destroy = [](void* held) { delete static_cast<Kept*>(held); };
  CUuserObject object = nullptr;
  check(driver().UserObjectCreate(&object, new Kept(std::move(kept)), on_destroy, 1,
                                  CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
        "tie scratch to a graph");
  check(driver().GraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE),
        "tie scratch to a graph");
  return object;
}

}  // namespace detshim
