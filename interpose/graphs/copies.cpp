#include "interpose/graphs/copies.h"

#include <cstring>
#include <list>
#include <map>
#include <mutex>

#include "base/lasting.h"
#include "interpose/graphs/chains.h"
#include "interpose/launch/failures.h"
#include "interpose/report/log.h"
#include "rewrite/accumulate/launch_ids.h"
#include "runtime/captured_scratch.h"
#include "runtime/functions.h"
#include "runtime/graphs.h"

namespace detshim {
namespace {

using rewriter::Word;

// What one executable, or one node of it, has to itself.
struct Resources {
  std::vector<rewriter::HeldLaunchId> launch_ids;
  std::multimap<cuuint64_t, ScratchClaim> scratch;  // by capture
  std::list<HostCall> host_calls;
  std::map<CUgraphNode, NodeMemory> nodes;  // those that are set in the executable itself
};

struct Executables {
  std::mutex mutex;
  std::map<CUgraphExec, std::map<CUgraphNode, std::shared_ptr<Resources>>> resources;
};

Executables& executables() { return immortal<Executables>(); }

// Changes the start of `bytes` as a struct. Returns whether that changed anything.
template <class Struct, class Change>
bool change_as(char* bytes, const Change& change) {
  const std::string before(bytes, sizeof(Struct));
  Struct value{};
  std::memcpy(&value, bytes, sizeof(value));
  change(value);
  std::memcpy(bytes, &value, sizeof(value));
  return before != std::string_view(bytes, sizeof(value));
}

// While it lives, a graph is set up for one executable. That takes a snapshot, so the graph can be put back.
class Fitting {
 public:
  Fitting(std::vector<CapturedRange> ranges, const Resources* earlier) : ranges_(std::move(ranges)) {
    // An executable's launches run in order, so it can keep the scratch that it had.
    if (earlier) reusable_ = earlier->scratch;
  }
  ~Fitting() {
    for (const auto& undo : undoings_) best_effort(undo);
  }
  Fitting(const Fitting&) = delete;
  Fitting& operator=(const Fitting&) = delete;

  std::shared_ptr<Resources> fit(CUgraph graph) {
    for (std::list<Level> levels{{graph}}; !levels.empty(); levels.pop_front()) {
      for (CUgraphNode node : nodes_of(levels.front().graph)) fit_node(node, levels);
    }
    if (!has_marker_ && resources_->launch_ids.empty() && resources_->scratch.empty() &&
        resources_->host_calls.empty())
      return nullptr;
    CUuserObject object = tie_to_graph(graph, resources_);
    undoings_.emplace_back([=] { driver().GraphReleaseUserObject(graph, object, 1); });
    return resources_;
  }

 private:
  // The graph itself, or one that is embedded in it.
  struct Level {
    CUgraph graph;
    Nodes path{};                                // the nodes that embed it, outermost first
    std::map<Word, Word> launch_ids{};           // old and new
    std::map<cuuint64_t, CUdeviceptr> shifts{};  // of each capture's scratch
  };
  struct Use {
    cuuint64_t capture;
    CUdeviceptr shift;
    Nodes last_path;
  };

  static bool runs_before(const Nodes& first, const Nodes& second) {
    const auto [one, other] = std::ranges::mismatch(first, second);
    return one != first.end() && other != second.end() && come_before({*one}, {*other});
  }

  CUdeviceptr shift_for(CapturedRange whole, const Nodes& path) {
    for (Use& use : uses_) {
      if (use.capture != whole.capture || !runs_before(use.last_path, path)) continue;
      use.last_path = path;
      return use.shift;
    }
    for (const CapturedRange& range : ranges_) {
      if (range.capture != whole.capture) continue;
      whole.begin = std::min(whole.begin, range.begin);
      whole.end = std::max(whole.end, range.end);
    }
    const auto earlier = reusable_.extract(whole.capture);
    const ScratchClaim claim = earlier ? earlier.mapped() : claim_scratch(whole);
    resources_->scratch.emplace(whole.capture, claim);
    return uses_.emplace_back(Use{whole.capture, *claim - whole.begin, path}).shift;
  }

  // Only detshim has addresses in its scratch, so any word that looks like one is one.
  bool move_scratch(std::span<char> bytes, Level& level) {
    bool moved = false;
    for (std::size_t at = 0; at + sizeof(CUdeviceptr) <= bytes.size(); at += sizeof(CUdeviceptr)) {
      moved |= change_as<CUdeviceptr>(&bytes[at], [&](CUdeviceptr& word) {
        const auto range = std::ranges::find_if(
            ranges_, [word](const CapturedRange& one) { return word >= one.begin && word < one.end; });
        if (range == ranges_.end()) return;
        if (!level.shifts.contains(range->capture))
          level.shifts[range->capture] = shift_for(*range, level.path);
        word += level.shifts[range->capture];
      });
    }
    return moved;
  }

  void renumber(rewriter::Job& job, unsigned*& progress, Level& level) {
    Word& launch_id = level.launch_ids[job.launch_id];
    if (launch_id == 0) launch_id = *resources_->launch_ids.emplace_back(rewriter::hold_launch_id());
    rewriter::Table::renumber(job, progress, launch_id);
  }

  void fit_kernel(CUgraphNode node, Level& level) {
    KernelNode description{};
    check(driver().GraphKernelNodeGetParams(node, &description), "read a graph's node");
    const std::string_view name = symbol_of(description.func);
    const KernelCall before(description);
    KernelCall kernel = before;
    bool is_changed = false;
    if (name == rewriter::kFlushName) {
      is_changed = change_as<rewriter::FlushParams>(
          kernel.arguments.at(0).data(),
          [&](rewriter::FlushParams& flush) { renumber(flush.job, flush.progress, level); });
    } else if (name.starts_with(rewriter::kNamePrefix) || name.starts_with(rewriter::kSlicedPrefix)) {
      is_changed = change_as<rewriter::Extra>(kernel.arguments.back().data(), [&](rewriter::Extra& extra) {
        renumber(extra.job, extra.grouping.progress, level);
      });
    } else if (name == kMarkerName) {
      has_marker_ = true;
    } else {
      for (std::string& argument : kernel.arguments) is_changed |= move_scratch(argument, level);
    }
    if (!is_changed) return;
    const auto write = [node](KernelCall call) {
      const KernelNode changed = call.node();
      check(driver().GraphKernelNodeSetParams(node, &changed), "change a graph's node");
    };
    undoings_.emplace_back([=] { write(before); });
    write(kernel);
  }

  template <class Description, class Change>
  void fit_other(CUgraphNode node, CUresult (*get)(CUgraphNode, Description*),
                 CUresult (*set)(CUgraphNode, const Description*), const Change& change) {
    Description description;
    check(get(node, &description), "read a graph's node");
    const Description before = description;
    if (!change(description)) return;
    undoings_.emplace_back([=] { set(node, &before); });
    check(set(node, &description), "change a graph's node");
  }

  void fit_node(CUgraphNode node, std::list<Level>& levels) {
    const Driver& cu = driver();
    Level& level = levels.front();
    const auto move = [&](auto& description) {
      return move_scratch({reinterpret_cast<char*>(&description), sizeof(description)}, level);
    };
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    check(cu.GraphNodeGetType(node, &type), "read a graph's node");
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) {
      fit_kernel(node, level);
    } else if (type == CU_GRAPH_NODE_TYPE_MEMSET) {
      fit_other(node, cu.GraphMemsetNodeGetParams, cu.GraphMemsetNodeSetParams, move);
    } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
      fit_other(node, cu.GraphMemcpyNodeGetParams, cu.GraphMemcpyNodeSetParams, move);
    } else if (type == CU_GRAPH_NODE_TYPE_HOST && rewriter::failure_notes.load()) {
      fit_other(
          node, cu.GraphHostNodeGetParams, cu.GraphHostNodeSetParams, [this](CUDA_HOST_NODE_PARAMS& call) {
            call = {&HostCall::run, &resources_->host_calls.emplace_back(HostCall{call.fn, call.userData})};
            return true;
          });
    } else if (type == CU_GRAPH_NODE_TYPE_GRAPH) {
      Level& child = levels.emplace_back(Level{nullptr, level.path});
      child.path.push_back(node);
      check(cu.GraphChildGraphNodeGetGraph(node, &child.graph), "read a graph's node");
    }
  }

  std::vector<CapturedRange> ranges_;
  std::multimap<cuuint64_t, ScratchClaim> reusable_;
  std::shared_ptr<Resources> resources_ = std::make_shared<Resources>();
  bool has_marker_ = false;
  std::vector<Use> uses_;
  std::vector<std::function<void()>> undoings_;
};

std::shared_ptr<Resources> resources_of(CUgraphExec executable, CUgraphNode node) {
  const std::scoped_lock lock(executables().mutex);
  return executables().resources[executable][node];
}

void give(CUgraphExec executable, CUgraphNode node, std::shared_ptr<Resources> resources) {
  const std::scoped_lock lock(executables().mutex);
  executables().resources[executable][node] = std::move(resources);
}

}  // namespace

CUresult with_own_resources(const CUgraphExec* executable, bool exists, CUgraphNode child, CUgraph graph,
                            const std::function<CUresult()>& call) {
  std::vector<CapturedRange> ranges = captured_ranges();
  if (!executable || !graph || (ranges.empty() && !may_have_chains())) return call();
  Fitting fitting(std::move(ranges), exists ? resources_of(*executable, child).get() : nullptr);
  const auto resources = fitting.fit(graph);
  const CUresult status = call();
  if (status == CUDA_SUCCESS) give(*executable, child, resources);
  return status;
}

NodeMemory& memory_in(CUgraphExec executable, CUgraphNode node) {
  const std::scoped_lock lock(executables().mutex);
  auto& resources = executables().resources[executable][nullptr];
  if (!resources) resources = std::make_shared<Resources>();
  return resources->nodes[node];
}

void forget_executable(CUgraphExec executable) {
  const std::scoped_lock lock(executables().mutex);
  executables().resources.erase(executable);
}

}  // namespace detshim
