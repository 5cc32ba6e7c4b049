// The calls that make, change and read kernel nodes. graph_nodes.h says what becomes of them.
#pragma once

#include <cuda.h>

#include <bit>
#include <vector>

#include "interpose/graphs/lists.h"
#include "interpose/graphs/nodes.h"

namespace detshim {

// The three versions of a kernel node's description differ only in what they have at the end.
template <class Description>
auto* kernel_in(Description* description) {
  if constexpr (requires { description->kernel; }) {
    return description && description->type == CU_GRAPH_NODE_TYPE_KERNEL ? &description->kernel : nullptr;
  } else {
    return description;
  }
}

template <class Description>
std::optional<rewriter::Substitute> check_description(const Description* description, bool has_fold,
                                                      CUgraphNode kernel_node = nullptr,
                                                      CUgraphExec executable = nullptr) {
  const auto* kernel = kernel_in(description);
  if (!kernel) return std::nullopt;
  KernelNode node{};
  std::memcpy(&node, kernel, sizeof(*kernel));
  return check_node(node, has_fold, executable, kernel_node);
}

template <class Description>
Description rewritten(Description description, rewriter::Substitute& substitute) {
  auto& kernel = *kernel_in(&description);
  kernel.func = substitute.function;
  kernel.gridDimX = substitute.blocks;
  kernel.sharedMemBytes = substitute.shared_bytes;
  kernel.kernelParams = substitute.parameters.data();
  kernel.extra = nullptr;
  if constexpr (requires { kernel.kern; }) kernel.kern = nullptr;
  return description;
}

template <class Description, class... Inputs>
struct AddNodeAfter {
  static CUresult handle(CUresult (*real)(CUgraphNode*, CUgraph, Inputs..., const Description*),
                         CUgraphNode* node, CUgraph graph, Inputs... inputs, const Description* description) {
    auto substitute = check_description(description, true);
    if (!substitute) return real(node, graph, inputs..., description);
    const Description changed = rewritten(*description, *substitute);
    if (const CUresult status = real(node, graph, inputs..., &changed); status != CUDA_SUCCESS) return status;
    CUgraphNode kernel = *node;
    void* parameter = nullptr;
    const KernelNode fold = fold_node(*substitute, parameter);
    const CUresult status = driver().GraphAddKernelNode(node, graph, &kernel, 1, &fold);
    if (status != CUDA_SUCCESS) driver().GraphDestroyNode(kernel);
    return status;
  }
};

template <class Description>
using AddNode = AddNodeAfter<Description, void*, std::size_t>;
using AddNodeWithEdges = AddNodeAfter<CUgraphNodeParams, void*, void*, std::size_t>;

// `Executable` is CUgraphExec, or nothing for the graph itself.
template <class Description, class... Executable>
struct SetNode {
  static CUresult handle(CUresult (*real)(Executable..., CUgraphNode, const Description*),
                         Executable... executable, CUgraphNode node, const Description* description) {
    const auto pair = kernel_in(description) ? pair_of(node) : std::nullopt;
    auto substitute =
        check_description(description, pair.has_value(), pair ? pair->kernel : node, executable...);
    if (!pair || !substitute) return real(executable..., pair ? pair->kernel : node, description);
    const Description changed = rewritten(*description, *substitute);
    if (const CUresult status = real(executable..., pair->kernel, &changed); status != CUDA_SUCCESS)
      return status;
    void* parameter = nullptr;
    const KernelNode fold = fold_node(*substitute, parameter);
    if constexpr (sizeof...(Executable) == 0) {
      return driver().GraphKernelNodeSetParams(pair->fold, &fold);
    } else {
      return driver().GraphExecKernelNodeSetParams(executable..., pair->fold, &fold);
    }
  }
};

template <class Description>
using SetExecNode = SetNode<Description, CUgraphExec>;

template <class Description>
CUresult on_get_node(CUresult (*real)(CUgraphNode, Description*), CUgraphNode node,
                     Description* description) {
  const CUresult status = real(kernel_node_of(node), description);
  if (status != CUDA_SUCCESS) return status;
  if (const auto extra = extra_of(description->func, description->kernelParams)) {
    description->func = std::bit_cast<CUfunction>(extra->original);
    description->gridDimX = extra->original_blocks;
    description->sharedMemBytes = extra->original_shared_bytes;
    if constexpr (requires { description->kern; }) description->kern = nullptr;
  }
  return status;
}

inline CUresult on_node_attribute(CUresult (*real)(CUgraphNode, int, void*), CUgraphNode node, int attribute,
                                  void* value) {
  return real(kernel_node_of(node), attribute, value);
}

// A fold with no kernel before it finds nothing to do.
template <class Flag>
CUresult on_node_enabled(CUresult (*real)(CUgraphExec, CUgraphNode, Flag), CUgraphExec executable,
                         CUgraphNode node, Flag flag) {
  return real(executable, kernel_node_of(node), flag);
}

inline CUresult on_destroy_node(CUresult (*real)(CUgraphNode), CUgraphNode node) {
  const auto pair = pair_of(node);
  if (pair) real(pair->kernel);
  return real(pair ? pair->fold : node);
}

template <class... EdgeData>
struct Edges {
  static CUresult handle(CUresult (*real)(CUgraph, const CUgraphNode*, const CUgraphNode*, EdgeData...,
                                          std::size_t),
                         CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, EdgeData... data,
                         std::size_t count) {
    if (!from || !to) return real(graph, from, to, data..., count);
    std::vector<CUgraphNode> targets(to, to + count);
    for (std::size_t i = 0; i < count; ++i) {
      if (CUgraphNode kernel = kernel_node_of(to[i]); kernel != from[i]) targets[i] = kernel;
    }
    return real(graph, from, targets.data(), data..., count);
  }
};

}  // namespace detshim
