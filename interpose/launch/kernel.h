// What is known of one of the program's kernels, and the handles that lead to it.
#pragma once

#include <cuda.h>

#include <string>
#include <vector>

#include "base/handle_cache.h"
#include "interpose/report/summary.h"
#include "kernel_db/database.h"
#include "rewrite/launch/rewritten_kernel.h"
#include "runtime/launch.h"

namespace detshim {

// A redirect on a release that its signature does not list must first agree with the original.
struct Trial {
  std::atomic<int> passed{0};
  std::atomic<bool> has_failed{false};
};

struct Kernel {
  bool redirects = false;  // to a replacement, or to `rewritten`
  bool is_inspected = false;
  Tally* counter = nullptr;
  Tally* vouched_counter = nullptr;  // for a launch inside a call that vouches for it
  Tally* node_counter = nullptr;
  Match match;
  std::shared_ptr<const rewriter::RewrittenKernel> rewritten;
  std::shared_ptr<Trial> trial;
  unsigned number = 0;       // for its failures
  bool is_function = false;  // and not a CUkernel
  std::string symbol;
  std::string library;
  std::vector<std::size_t> offsets;  // of its parameters
  std::vector<std::size_t> sizes;

  [[nodiscard]] Entry entry_for(Outcome outcome, std::string_view reason) const;

  // Counts a launch that does not go as its verdict says.
  void count_as(Outcome outcome, std::string_view reason, bool is_graph_node = false) const;
};

extern constinit HandleCache<const Kernel> kernels_by_handle;
// For redirected kernels that have had a launch which their replacement does not take.
extern constinit HandleCache<const Kernel> fallbacks_by_handle;
// For kernels that have been launched before, and whose launches need counting and nothing else.
extern constinit HandleCache<Tally> counters_by_handle;

void forget_handles();

// In the current context. Throws DriverError.
CUmodule module_of(CUfunction handle, const Kernel& kernel);

// Whether `handle` still stands for `kernel`.
bool is_current(CUfunction handle, const Kernel& kernel);

}  // namespace detshim
