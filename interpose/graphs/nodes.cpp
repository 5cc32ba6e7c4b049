#include "interpose/graphs/nodes.h"

#include "interpose/graphs/copies.h"
#include "interpose/launch/contexts.h"
#include "interpose/launch/rewrites.h"
#include "rewrite/accumulate/launch_ids.h"
#include "runtime/graphs.h"

namespace detshim {
namespace {

std::string_view symbol_in(CUgraphNode node) {
  KernelNode parameters{};
  return driver().GraphKernelNodeGetParams(node, &parameters) == CUDA_SUCCESS ? symbol_of(parameters.func)
                                                                              : "";
}

}  // namespace

std::optional<NodePair> pair_of(CUgraphNode node) {
  if (!node || !rewriter::failure_notes.load()) return std::nullopt;
  if (symbol_in(node) == rewriter::kFoldName) {
    const Nodes before = dependencies_of(node).nodes;
    return before.size() == 1 ? std::optional(NodePair{before[0], node}) : std::nullopt;
  }
  // The first may hold an original, if it was given a launch that cannot be rewritten.
  const Nodes after = dependents_of(node).nodes;
  return after.size() == 1 && symbol_in(after[0]) == rewriter::kFoldName
             ? std::optional(NodePair{node, after[0]})
             : std::nullopt;
}

std::optional<rewriter::Substitute> check_node(const KernelNode& node, bool has_fold, CUgraphExec executable,
                                               CUgraphNode kernel_node) {
  CUfunction handle = kernel_of(node);
  CUcontext context = node.func ? nullptr : node.ctx;
  const Kernel* kernel = handle ? count_node_unless_rewritten(handle, context) : nullptr;
  if (!kernel) return std::nullopt;
  std::optional<rewriter::Substitute> substitute;
  try {
    if (!has_fold) throw Declined("it was put into a graph node that was made for another kernel");
    const Launch launch{handle,
                        {node.gridDimX, node.gridDimY, node.gridDimZ, node.blockDimX, node.blockDimY,
                         node.blockDimZ, node.sharedMemBytes, nullptr, nullptr, 0},
                        node.kernelParams,
                        node.extra};
    const auto stamp = executable ? stamp_in(executable, kernel_node) : *rewriter::hold_stamp();
    in_context(context,
               [&](DeviceContext& device) { substitute = substitute_for(launch, *kernel, device, stamp); });
  } catch (const Declined& declined) {
    kernel->count_as(Outcome::not_fixed, declined.what(), true);
    return std::nullopt;
  }
  kernel->node_counter->add();
  return substitute;
}

KernelNode fold_node(rewriter::Substitute& substitute, void*& parameter) {
  parameter = &substitute.fold_params;
  return {substitute.fold,
          substitute.fold_blocks,
          1,
          1,
          rewriter::kFoldThreads,
          1,
          1,
          0,
          &parameter,
          nullptr,
          nullptr,
          nullptr};
}

std::optional<rewriter::Extra> extra_of(CUfunction function, void** parameters) {
  if (!parameters || !rewriter::failure_notes.load() ||
      !symbol_of(function).starts_with(rewriter::kNamePrefix))
    return std::nullopt;
  std::size_t last = 0;
  for (std::size_t offset = 0, size = 0;
       driver().FuncGetParamInfo(function, last + 1, &offset, &size) == CUDA_SUCCESS;)
    ++last;
  rewriter::Extra extra{};
  std::memcpy(&extra, parameters[last], sizeof(extra));
  return extra;
}

}  // namespace detshim
