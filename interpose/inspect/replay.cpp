#include "interpose/inspect/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <set>
#include <utility>

#include "base/lasting.h"
#include "base/names.h"
#include "interpose/inspect/call_site.h"
#include "interpose/inspect/trace_file.h"
#include "interpose/launch/contexts.h"
#include "interpose/launch/gate.h"
#include "interpose/launch/images.h"
#include "interpose/launch/kernel.h"
#include "interpose/launch/waiting.h"
#include "interpose/snapshot/allocations.h"
#include "interpose/snapshot/gpu_memory.h"
#include "runtime/own_stream.h"

namespace detshim::inspect {
namespace {

constexpr int kRuns = 4;
constexpr int kRunsToDifferAgain = 16;
constexpr std::size_t kMostComparedPages = 1024;

// Any argument, or aligned word in one, may be a pointer.
bool reaches_host_memory(const Launch& launch, const Kernel& kernel) {
  const auto addresses = launch.addresses(kernel.offsets, kernel.sizes);
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    for (std::size_t at = 0; at + sizeof(CUdeviceptr) <= kernel.sizes[i]; at += sizeof(CUdeviceptr)) {
      CUdeviceptr word = 0;
      std::memcpy(&word, static_cast<const char*>(addresses[i]) + at, sizeof(word));
      if (word >> 32 != 0 && word >> 47 == 0 && is_shared_with_host(word)) return true;
    }
  }
  return false;
}

void check_safety(const Launch& launch, const Kernel& kernel, const Passage& passage) {
  auto& devices = immortal<std::pair<std::mutex, std::set<CUdevice>>>();
  const std::scoped_lock lock(devices.first);
  if (!passage.is_outermost()) throw Declined("it runs inside one of detshim's own remedies");
  if (CUdevice device = 0; driver().CtxGetDevice(&device) == CUDA_SUCCESS) devices.second.insert(device);
  if (devices.second.size() > 1) throw Declined("the process uses several GPUs; hunt on one");
  const std::string family = family_of(kernel.symbol);
  for (const char* word :
       {"nccl", "nvshmem", "symmetric_memory", "all_reduce", "AllReduce", "multimem", "AllToAll"}) {
    if (family.find(word) != std::string::npos)
      throw Declined("it is a collective, which waits for other GPUs");
  }
  if (reaches_host_memory(launch, kernel)) throw Declined("it is given host-mapped or managed memory");
}

NotedVariables::Spans variables_of(const Launch& launch, const Kernel& kernel) {
  const Examination code =
      examine(launch.handle, kernel.is_function, kernel.symbol, architecture_in(nullptr), true);
  NotedVariables::Spans spans;
  CUmodule module = code.variables.empty() ? nullptr : module_of(launch.handle, kernel);
  for (const std::string& name : code.variables) {
    CUdeviceptr start = 0;
    std::size_t bytes = 0;
    if (driver().ModuleGetGlobal(&start, &bytes, module, name.c_str()) == CUDA_SUCCESS)
      spans.emplace_back(start, bytes);
  }
  return spans;
}

// The kernel is running as the program launched it, and memory is as it should be.
struct Unfinished : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Replay {
 public:
  Replay(MemoryState& memory, const std::function<CUresult()>& run) : memory_(memory), run_(run) {}

  // Returns the pages that differ from the run before, within `runs` more.
  std::vector<std::size_t> run_until_different(int runs) {
    std::vector<std::size_t> differing;
    for (int i = 0; i < runs && differing.empty(); ++i) {
      const MemoryState::Hashes before = std::exchange(hashes_, {});
      if (!before.empty()) memory_.restore(before);
      if (i % 2 == 1) memory_.disturb();
      check(run_(), "launch a kernel");
      if (!wait_for_gpu()) throw Unfinished("it did not end by itself, and may be waiting for other work");
      hashes_ = memory_.hashes();
      for (std::size_t page = 0; page < before.size(); ++page) {
        if (before[page] != hashes_[page]) differing.push_back(page);
      }
    }
    return differing;
  }

  Difference measure(std::vector<std::size_t> pages, const std::string& name) {
    const bool is_partial = pages.size() > kMostComparedPages;
    if (is_partial) pages.erase(pages.begin() + kMostComparedPages, pages.end());
    const std::string first = memory_.read(pages);
    Difference difference;
    for (int i = 0; i < kRunsToDifferAgain && difference.values == 0; i += 2) {
      if (!run_until_different(2).empty()) difference = Difference::between(first, memory_.read(pages), name);
    }
    difference.is_partial = is_partial;
    return difference;
  }

 private:
  MemoryState& memory_;
  const std::function<CUresult()>& run_;
  MemoryState::Hashes hashes_;
};

// These libraries' results are floats. Their blocks take turns through counters in the workspace.
bool is_bookkeeping(const Kernel& kernel, const Difference& difference) {
  return difference.type == Difference::kIntegers &&
         (kernel.library.starts_with("libcudnn") || kernel.library.starts_with("libcublas"));
}

std::string remedy_for(const Kernel& kernel) {
  if (settings().mode != Mode::audit) return "";
  const Entry& entry = kernel.counter->entry();
  if (entry.outcome == Outcome::fixable)
    return kernel.match.signature ? "redirects it, as " + entry.subject : "rewrites its atomics";
  if (kernel.library.starts_with("libcudnn") && !is_cudnn_attention(kernel.symbol))
    return "steers cuDNN to deterministic kernels";
  const bool is_xlas =
      kernel.symbol.find("_fusion") != std::string::npos || kernel.symbol.starts_with("wrapped_");
  return is_xlas ? "turns on XLA's determinism flag" : "";
}

}  // namespace

CUresult replay(const Launch& launch, const Kernel& kernel, std::uint64_t number,
                const std::function<CUresult()>& run) {
  auto& guilty = immortal<std::set<const Kernel*>>();
  const Passage passage(Passage::Kind::alone);
  std::optional<CUresult> status;
  const std::function<CUresult()> run_and_note = [&] { return *(status = run()); };
  try {
    check_safety(launch, kernel, passage);
    require_gpu_alone();
    if (guilty.contains(&kernel)) return run_and_note();
    const auto stream = own_stream();
    enqueue(stream.get(), [&](Queue& queue) {
      const NotedVariables variables(variables_of(launch, kernel), queue.context().id());
      MemoryState memory(queue, stream.get());
      Replay replay(memory, run_and_note);
      const std::vector<std::size_t> pages = replay.run_until_different(kRuns);
      write({TraceLine::Kind::replay});
      if (pages.empty()) return;
      const Difference difference = replay.measure(pages, demangle(kernel.symbol));
      if (is_bookkeeping(kernel, difference)) return;
      guilty.insert(&kernel);
      write({.kind = TraceLine::Kind::find,
             .text = to_json({kernel.symbol, kernel.sizes, kernel.library, number, framework_op(),
                              python_line(), difference, remedy_for(kernel)})});
    });
  } catch (const Unfinished& error) {
    note_skip(kernel.symbol, error.what());
  } catch (const std::runtime_error& error) {
    // Once it has run, memory may be half restored, and the program has to hear of that.
    if (status == CUDA_SUCCESS) throw;
    note_skip(kernel.symbol, error.what());
  }
  return status ? *status : run();
}

}  // namespace detshim::inspect
