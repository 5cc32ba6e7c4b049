#include "interpose/graphs/lists.h"

#include "interpose/graphs/chains.h"

namespace detshim {

CUresult list_as_program_sees(Listed what, const Listing& wanted,
                              const std::function<CUresult(const Listing&)>& call) {
  const bool has_ends = what == Listed::edges;
  if (!may_have_chains() || !wanted.count || (has_ends && !wanted.nodes != !wanted.ends)) return call(wanted);
  std::size_t count = 0;
  if (const CUresult status = call({nullptr, nullptr, nullptr, &count}); status != CUDA_SUCCESS)
    return status;
  if (count == 0) return call(wanted);
  Nodes nodes(count);
  Nodes ends(count);
  std::vector<CUgraphEdgeData> edges(count);
  // Only a call for the edges themselves may fail for having no room for their data.
  const CUresult status =
      call({nodes.data(), ends.data(), wanted.edges || !wanted.nodes ? edges.data() : nullptr, &count});
  if (status == CUDA_ERROR_LOSSY_QUERY && !wanted.nodes) return call(wanted);
  if (status != CUDA_SUCCESS) return status;

  const std::size_t room = wanted.nodes ? *wanted.count : 0;
  std::size_t shown = 0;
  for (std::size_t i = 0; i < count; ++i) {
    CUgraphNode node = last_node_of(nodes[i]);
    if (node != nodes[i] && what != Listed::neighbours) continue;
    if (shown < room) {
      wanted.nodes[shown] = node;
      if (has_ends) wanted.ends[shown] = last_node_of(ends[i]);
      if (wanted.edges) wanted.edges[shown] = edges[i];
    }
    ++shown;
  }
  for (std::size_t i = shown; i < room; ++i) {
    wanted.nodes[i] = nullptr;
    if (has_ends) wanted.ends[i] = nullptr;
  }
  *wanted.count = wanted.nodes ? std::min(shown, room) : shown;
  return CUDA_SUCCESS;
}

}  // namespace detshim
