// Kernel nodes that a program puts into a graph by hand. Captured ones come through the launch hooks.
//
// A rewritten kernel is two nodes: itself, and then its fold. The program is only ever given the fold, so
// that later nodes wait for it, and what it says about that node's kernel or inputs is passed on to the
// first.
#pragma once

#include <cuda.h>

#include <optional>

#include "rewrite/ptx/rewritten_kernel.h"
#include "runtime/functions.h"
#include "runtime/recording.h"

namespace detshim {

struct NodePair {
  CUgraphNode kernel;
  CUgraphNode fold;
};

// The pair that `node` is one of, if any.
std::optional<NodePair> pair_of(CUgraphNode node);

// Counts the node. If it is to be rewritten and `has_fold`, returns what stands in for it. `executable` and
// `kernel_node` are null unless it goes straight into that executable's node.
std::optional<rewriter::Substitute> check_node(const KernelNode& node, bool has_fold, CUgraphExec executable,
                                               CUgraphNode kernel_node);

// Refers to `substitute` and `parameter`.
KernelNode fold_node(rewriter::Substitute& substitute, void*& parameter);

// The last parameter of a rewritten node, which tells what its original was.
std::optional<rewriter::Extra> extra_of(CUfunction function, void** parameters);

}  // namespace detshim
