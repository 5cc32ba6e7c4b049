#include "interpose/graphs/nodes.h"

#include <cstring>

#include "interpose/graphs/copies.h"
#include "interpose/launch/contexts.h"
#include "interpose/launch/dispatch.h"
#include "runtime/functions.h"

namespace detshim {
namespace {

using Calls = std::vector<KernelCall>;

Launch launch_of(const KernelNode& node) {
  return {kernel_of(node),
          {node.gridDimX, node.gridDimY, node.gridDimZ, node.blockDimX, node.blockDimY, node.blockDimZ,
           node.sharedMemBytes, nullptr, nullptr, 0},
          node.kernelParams,
          node.extra};
}

CUcontext context_for(const KernelNode& node) { return node.func ? nullptr : node.ctx; }

bool plan_node(const KernelNode& node, const Recorder& record) {
  return kernel_of(node) && dispatch_node(launch_of(node), context_for(node), record);
}

Calls recorded(const Plan& plan, DeviceContext& device, NodeMemory& memory, bool may_use_scratch = true) {
  const std::scoped_lock lock(memory.mutex);
  Recording recording{memory, may_use_scratch};
  Queue queue(device, recording);
  plan.enqueue(queue);
  count_if_slowed(queue);
  return std::move(recording.calls);
}

// A kernel that does nothing, with one argument.
KernelCall idle_call(CUfunction function, void* argument) {
  return {function, {1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, 0}, &argument};
}

// Fills `calls` up to the chain's length, and ends it with its marker.
void finish(Calls& calls, ChainEnd end, const KernelNode& original, DeviceContext& device) {
  CUfunction handle = kernel_of(original);
  const ParameterLayout layout = layout_of(handle, name_of(handle).is_function);
  const auto addresses = launch_of(original).addresses(layout.offsets, layout.sizes);
  const auto offsets = ChainEnd::offsets_of(layout.sizes);
  Marker marker{};
  if (offsets.back() > sizeof(marker)) throw Declined("its arguments are too long to keep in a graph node");
  for (std::size_t i = 0; i < addresses.size(); ++i)
    std::memcpy(marker.bytes + offsets[i], addresses[i], layout.sizes[i]);
  end.original = original;
  end.original.kernelParams = end.original.extra = nullptr;
  std::memcpy(marker.bytes, &end, sizeof(end));
  ZeroParams nothing;
  calls.resize(end.length - 1, idle_call(device.kernel({"zero"}), &nothing));
  calls.push_back(idle_call(device.kernel({"marker"}), &marker));
}

// All but the first `skipped`.
void set_calls(CUgraphExec executable, const Chain& chain, Calls& calls, std::size_t skipped) {
  for (std::size_t i = skipped; i < calls.size(); ++i) {
    const KernelNode call = calls[i].node();
    check(executable ? driver().GraphExecKernelNodeSetParams(executable, chain.nodes[i], &call)
                     : driver().GraphKernelNodeSetParams(chain.nodes[i], &call),
          "change a graph's node");
  }
}

// A flush kernel with no rewritten one before it finds nothing to do, so it can stay. So can a sliced one.
CUresult set_original_in(CUgraphExec executable, const Chain& chain, const KernelNode& description,
                         const std::function<CUresult(CUgraphNode)>& set_original) {
  Calls calls;
  // First, because the arguments may be the marker's own.
  if (chain.end && kernel_of(description))
    in_context(context_for(description),
               [&](DeviceContext& device) { finish(calls, *chain.end, description, device); });
  const CUresult status = set_original(chain.nodes.front());
  if (status == CUDA_SUCCESS) set_calls(executable, chain, calls, 1);
  return status;
}

}  // namespace

CUgraphNode add_chain(CUgraph graph, std::span<const CUgraphNode> dependencies, const KernelNode& node) {
  Nodes added;
  plan_node(node, [&](const Kernel& kernel, const Plan& plan, DeviceContext& device) {
    const auto memory = std::make_shared<NodeMemory>();
    Calls calls = recorded(plan, device, *memory);
    if (!kernel.rewritten) {
      const auto length = static_cast<unsigned>(std::max<std::size_t>(calls.size(), 1) + 1);
      finish(calls, {memory.get(), length, false, {}}, node, device);
      note_chain(length);
      tie_to_graph(graph, memory);
    }
    for (KernelCall& call : calls) {
      const KernelNode description = call.node();
      CUgraphNode next = nullptr;
      const CUresult status =
          driver().GraphAddKernelNode(&next, graph, dependencies.data(), dependencies.size(), &description);
      if (status != CUDA_SUCCESS) std::ranges::for_each(added, driver().GraphDestroyNode);
      check(status, "add a node to a graph");
      dependencies = {&added.emplace_back(next), 1};
    }
  });
  return added.empty() ? nullptr : added.back();
}

// A graph that is being run cannot gain nodes, so a plan has to fit into those of the first.
CUresult set_node(CUgraphExec executable, CUgraphNode node, const KernelNode& description,
                  const std::function<CUresult(CUgraphNode)>& set_original) {
  const auto chain = chain_of(node);
  const bool is_planned =
      plan_node(description, [&](const Kernel& kernel, const Plan& plan, DeviceContext& device) {
        if (!chain || (!chain->end && !kernel.rewritten))
          throw Declined("it was put into a graph node that was made for another kernel");
        if (chain->end && chain->end->keeps_original)
          throw Declined("its graph node is cooperative or has clusters");
        NodeMemory unkept;
        NodeMemory& memory = executable   ? memory_in(executable, chain->nodes.back())
                             : chain->end ? *chain->end->memory
                                          : unkept;
        Calls calls = recorded(plan, device, memory);
        const std::size_t room = chain->nodes.size() - (chain->end ? 1 : 0);
        // Without scratch it is slower, has the same bits, and usually needs fewer launches.
        if (calls.size() > room) calls = recorded(plan, device, memory, false);
        if (calls.size() > room)
          throw Declined("it needs more launches than the graph node was made for; build the graph again");
        if (chain->end) finish(calls, *chain->end, description, device);
        Chain used = *chain;
        // A sliced kernel that the new launch does not need is never given anything to do.
        if (calls.size() < used.nodes.size()) used.nodes.erase(used.nodes.begin() + 1);
        set_calls(executable, used, calls, 0);
      });
  if (is_planned) return CUDA_SUCCESS;
  return chain ? set_original_in(executable, *chain, description, set_original) : set_original(node);
}

void keep_original(const Chain& chain) {
  if (!chain.end || chain.end->keeps_original) return;
  Chain changed = chain;
  changed.end = ChainEnd{chain.end->memory, chain.end->length, true, {}};
  KernelCall original(original_of(chain));
  const KernelNode description = original.node();
  // As if it were set again, so that it is named.
  plan_node(description, [](const Kernel&, const Plan&, DeviceContext&) {
    throw Declined("its graph node is cooperative or has clusters");
  });
  check(set_original_in(
            nullptr, changed, description,
            [&](CUgraphNode first) { return driver().GraphKernelNodeSetParams(first, &description); }),
        "change a graph's node");
}

}  // namespace detshim
