// What only a running rewritten kernel can find out. The program may use its result and launch nothing more,
// so every way in which it learns that the GPU's work is done reports these first.
#pragma once

#include <string>

#include "rewrite/accumulate/table.h"
#include "rewrite/launch/rewritten_kernel.h"

namespace detshim {

// The number under which the GPU reports this kernel's failures.
unsigned number_for_failures(const std::string& symbol, const rewriter::RewrittenKernel& rewritten);

[[gnu::cold]] void report_failure(unsigned kernel, rewriter::Failure failure);

// Reports the rewritten launches that have since turned out not to be deterministic. It does not call CUDA.
// If one gave a wrong result, it ends the process.
[[gnu::always_inline]] inline void report_failures() { rewriter::take_failures(report_failure); }

// A function of the program's that the driver is to call.
struct HostCall {
  CUhostFn function;
  void* data;

  static void run(void* call) noexcept;
};

}  // namespace detshim
