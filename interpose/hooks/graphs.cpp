// The calls that make, change, read and instantiate graphs.
#include <cstring>

#include "interpose/binding/define.h"
#include "interpose/graphs/copies.h"
#include "interpose/graphs/lists.h"
#include "interpose/graphs/nodes.h"

namespace detshim {
namespace {

// Nothing for another type of node. The three versions of a kernel's differ only in what they have at the
// end.
template <class Description>
std::optional<KernelNode> kernel_in(const Description* description) {
  if (!description) return std::nullopt;
  if constexpr (requires { description->kernel; }) {
    return description->type == CU_GRAPH_NODE_TYPE_KERNEL ? kernel_in(&description->kernel) : std::nullopt;
  } else {
    KernelNode node{};
    std::memcpy(&node, description, sizeof(*description));
    return node;
  }
}

// `EdgeData` is a pointer to it, or nothing for the older versions. A chain starts only once its dependencies
// have ended, so edges into one have none.
template <class Description, class... EdgeData>
struct AddNode {
  static CUresult handle(CUresult (*real)(CUgraphNode*, CUgraph, const CUgraphNode*, EdgeData..., std::size_t,
                                          const Description*),
                         CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, EdgeData... data,
                         std::size_t count, const Description* description) {
    const auto kernel = node && graph ? kernel_in(description) : std::nullopt;
    CUgraphNode last = kernel ? add_chain(graph, {dependencies, count}, *kernel) : nullptr;
    if (!last) return real(node, graph, dependencies, data..., count, description);
    *node = last;
    return CUDA_SUCCESS;
  }
};
using AddNodeWithEdges = AddNode<CUgraphNodeParams, void*>;

// `Executable` is CUgraphExec, or nothing for the graph itself.
template <class Description, class... Executable>
struct SetNode {
  static CUresult handle(CUresult (*real)(Executable..., CUgraphNode, const Description*),
                         Executable... executable, CUgraphNode node, const Description* description) {
    const auto set_original = [&](CUgraphNode target) { return real(executable..., target, description); };
    const auto kernel = kernel_in(description);
    return kernel ? set_node({executable...}, node, *kernel, set_original) : set_original(node);
  }
};
template <class Description>
using SetExecNode = SetNode<Description, CUgraphExec>;

template <class Description>
CUresult on_get_node(CUresult (*real)(CUgraphNode, Description*), CUgraphNode node,
                     Description* description) {
  const auto chain = description ? chain_of(node) : std::nullopt;
  if (!chain) return real(node, description);
  const KernelNode original = original_of(*chain);
  std::memcpy(description, &original, sizeof(*description));
  return CUDA_SUCCESS;
}

CUresult on_get_any_node(CUresult (*real)(CUgraphNode, CUgraphNodeParams*), CUgraphNode node,
                         CUgraphNodeParams* description) {
  const CUresult status = real(node, description);
  const auto chain = status == CUDA_SUCCESS ? chain_of(node) : std::nullopt;
  if (chain) description->kernel = std::bit_cast<CUDA_KERNEL_NODE_PARAMS_v3>(original_of(*chain));
  return status;
}

template <class... Executable>
struct AskFirstNode {
  static CUresult handle(CUresult (*real)(Executable..., CUgraphNode, void*, void*), Executable... executable,
                         CUgraphNode node, void* second, void* third) {
    return real(executable..., first_node_of(node), second, third);
  }
};

CUresult on_set_node_attribute(CUresult (*real)(CUgraphNode, int, const CUlaunchAttributeValue*),
                               CUgraphNode node, int attribute, const CUlaunchAttributeValue* value) {
  const auto chain = value ? chain_of(node) : std::nullopt;
  if (!chain) return real(node, attribute, value);
  const auto [x, y, z] = value->clusterDim;
  if (attribute == CU_LAUNCH_ATTRIBUTE_COOPERATIVE
          ? value->cooperative != 0
          : attribute == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && x * y * z > 1)
    keep_original(*chain);
  return real(chain->nodes.front(), attribute, value);
}

template <class Call>
CUresult for_whole_chain(CUgraphNode node, const Call& call) {
  const auto chain = chain_of(node);
  for (CUgraphNode each : chain ? chain->nodes : Nodes{node}) {
    if (const CUresult status = call(each); status != CUDA_SUCCESS) return status;
  }
  return CUDA_SUCCESS;
}

CUresult on_enable_node(CUresult (*real)(CUgraphExec, CUgraphNode, unsigned), CUgraphExec executable,
                        CUgraphNode node, unsigned is_enabled) {
  return for_whole_chain(node, [&](CUgraphNode each) { return real(executable, each, is_enabled); });
}

CUresult on_destroy_node(CUresult (*real)(CUgraphNode), CUgraphNode node) {
  return for_whole_chain(node, real);
}

template <class... EdgeData>
struct Edges {
  static CUresult handle(CUresult (*real)(CUgraph, const CUgraphNode*, const CUgraphNode*, EdgeData...,
                                          std::size_t),
                         CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, EdgeData... data,
                         std::size_t count) {
    if (!from || !to) return real(graph, from, to, data..., count);
    const CUgraphEdgeData* given{data...};
    Nodes targets(to, to + count);
    std::vector<CUgraphEdgeData> edges(count);
    for (std::size_t i = 0; i < count; ++i) {
      targets[i] = first_node_of(to[i]);
      if (given && targets[i] == to[i]) edges[i] = given[i];
    }
    return real(graph, from, targets.data(), EdgeData(edges.data())..., count);
  }
};

template <Listed kWhat>
CUresult on_list_nodes(CUresult (*real)(CUgraph, CUgraphNode*, std::size_t*), CUgraph graph,
                       CUgraphNode* nodes, std::size_t* count) {
  return list_as_program_sees(kWhat, {nodes, nullptr, nullptr, count},
                              [&](const Listing& into) { return real(graph, into.nodes, into.count); });
}

// `EdgeData` is a pointer to it, or nothing for the older version.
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

// Every version of these has at most three more integers and pointers.
template <class First, class Second>
using GraphCall = CUresult (*)(First, Second, void*, void*, void*);

CUresult on_instantiate(GraphCall<CUgraphExec*, CUgraph> real, CUgraphExec* executable, CUgraph graph,
                        void* third, void* fourth, void* fifth) {
  return with_own_resources(executable, false, nullptr, graph,
                            [&] { return real(executable, graph, third, fourth, fifth); });
}

CUresult on_update(GraphCall<CUgraphExec, CUgraph> real, CUgraphExec executable, CUgraph graph, void* third,
                   void* fourth, void* fifth) {
  return with_own_resources(&executable, true, nullptr, graph,
                            [&] { return real(executable, graph, third, fourth, fifth); });
}

CUresult on_update_child(CUresult (*real)(CUgraphExec, CUgraphNode, CUgraph), CUgraphExec executable,
                         CUgraphNode node, CUgraph graph) {
  return with_own_resources(&executable, true, node, graph, [&] { return real(executable, node, graph); });
}

CUresult on_destroy_executable(CUresult (*real)(CUgraphExec), CUgraphExec executable) {
  forget_executable(executable);
  return real(executable);
}

}  // namespace

DETSHIM_GRAPH_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim
