// A plan in a graph is a chain of kernel nodes. The program is only ever given the last, so that later nodes
// wait for all of it. A rewritten kernel's chain ends in its flush kernel, and a replacement's in a marker.
//
// Graphs are cloned and embedded unseen, so a chain is known by its nodes alone.
#pragma once

#include <cuda.h>

#include <optional>

#include "runtime/graphs.h"
#include "runtime/recording.h"
#include "runtime/zero.h"

namespace detshim {

inline constexpr std::string_view kMarkerName = "detshim_marker";

// What a marker says.
struct ChainEnd {
  NodeMemory* memory;   // it is tied to the graph
  unsigned length;      // with the marker
  bool keeps_original;  // its first node has an attribute that no replacement can take
  KernelNode original;  // the program's node, without its arguments

  // They follow one another.
  static constexpr std::size_t kArgumentsAt = 128;
  // The start of each, with its alignment.
  static std::vector<std::size_t> offsets_of(const std::vector<std::size_t>& sizes);
};

struct Chain {
  Nodes nodes;
  std::optional<ChainEnd> end;  // none after a flush kernel
};

// Whether any graph may have one.
bool may_have_chains();

// Call it before a marker is added.
void note_chain(unsigned length);

// The one that `node` is part of, if any.
std::optional<Chain> chain_of(CUgraphNode node);

// These give `node` itself if it is in no chain.
CUgraphNode first_node_of(CUgraphNode node);
CUgraphNode last_node_of(CUgraphNode node);

// The chain's node as the program set it. Its arguments last as long as the node's own.
KernelNode original_of(const Chain& chain);

}  // namespace detshim
