#include "interpose/graphs/chains.h"

#include <bit>
#include <cstring>

#include "base/raise_to.h"
#include "rewrite/accumulate/table.h"
#include "rewrite/launch/rewritten_kernel.h"
#include "runtime/functions.h"

namespace detshim {
namespace {

static_assert(sizeof(ChainEnd) <= ChainEnd::kArgumentsAt);

constinit std::atomic<unsigned> longest_chain{0};

// Empty for a node of another type.
KernelNode description_of(CUgraphNode node) {
  KernelNode description{};
  return driver().GraphKernelNodeGetParams(node, &description) == CUDA_SUCCESS ? description : KernelNode{};
}

Chain ending_in(CUgraphNode last, unsigned length, std::optional<ChainEnd> end) {
  Nodes nodes(length, last);
  for (unsigned i = length - 1; i > 0; --i) nodes[i - 1] = dependencies_of(nodes[i]).nodes.at(0);
  return {nodes, end};
}

}  // namespace

std::vector<std::size_t> ChainEnd::offsets_of(const std::vector<std::size_t>& sizes) {
  constexpr std::size_t kAlignment = alignof(std::max_align_t);
  std::vector<std::size_t> offsets{kArgumentsAt};
  for (const std::size_t size : sizes) offsets.push_back(round_up(offsets.back() + size, kAlignment));
  return offsets;
}

bool may_have_chains() { return rewriter::failure_notes.load() || longest_chain.load() > 0; }

void note_chain(unsigned length) { raise_to(longest_chain, length); }

// The first node may hold anything, if it was given a launch that has no plan. And a marker's chain may have
// a flush kernel inside.
std::optional<Chain> chain_of(CUgraphNode node) {
  if (!node || !may_have_chains()) return std::nullopt;
  CUgraphNode flush = nullptr;
  unsigned steps_to_flush = 0;
  for (unsigned steps = 0; steps < std::max(longest_chain.load(), 3U); ++steps) {
    const KernelNode description = description_of(node);
    const std::string_view symbol = description.func ? symbol_of(description.func) : "";
    if (symbol == kMarkerName) {
      ChainEnd end{};
      std::memcpy(&end, description.kernelParams[0], sizeof(end));
      if (steps < end.length) return ending_in(node, end.length, end);
      break;
    }
    if (symbol == rewriter::kFlushName && !flush) {
      flush = node;
      steps_to_flush = steps;
    }
    const Nodes after = dependents_of(node).nodes;
    if (after.size() != 1) break;
    node = after[0];
  }
  const Nodes before = flush ? dependencies_of(flush).nodes : Nodes();
  if (before.size() != 1) return std::nullopt;
  CUfunction previous = description_of(before[0]).func;
  const unsigned length = previous && symbol_of(previous).starts_with(rewriter::kSlicedPrefix) ? 3 : 2;
  return steps_to_flush < length ? std::optional(ending_in(flush, length, std::nullopt)) : std::nullopt;
}

CUgraphNode first_node_of(CUgraphNode node) {
  const auto chain = chain_of(node);
  return chain ? chain->nodes.front() : node;
}

CUgraphNode last_node_of(CUgraphNode node) {
  const auto chain = chain_of(node);
  return chain ? chain->nodes.back() : node;
}

KernelNode original_of(const Chain& chain) {
  if (chain.end) {
    KernelNode original = chain.end->original;
    CUfunction handle = kernel_of(original);
    const auto sizes = layout_of(handle, name_of(handle).is_function).sizes;
    const auto offsets = ChainEnd::offsets_of(sizes);
    KernelNode marker{};
    check(driver().GraphKernelNodeGetParams(chain.nodes.back(), &marker), "read a graph's node");
    auto* bytes = static_cast<char*>(marker.kernelParams[0]);
    const std::scoped_lock lock(chain.end->memory->mutex);
    std::vector<void*>& addresses = chain.end->memory->shown_arguments[chain.nodes.back()];
    addresses.resize(sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) addresses[i] = bytes + offsets[i];
    original.kernelParams = addresses.data();
    return original;
  }
  KernelNode first = description_of(chain.nodes.front());
  if (!first.kernelParams || !symbol_of(first.func).starts_with(rewriter::kNamePrefix)) return first;
  rewriter::Extra extra{};
  std::memcpy(&extra, first.kernelParams[layout_of(first.func, true).sizes.size() - 1], sizeof(extra));
  first.func = std::bit_cast<CUfunction>(extra.original);
  first.kern = nullptr;
  first.gridDimX = extra.original_blocks;
  first.sharedMemBytes = extra.original_shared_bytes;
  return first;
}

}  // namespace detshim
