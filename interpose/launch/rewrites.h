// Runs rewritten kernels in place of their originals.
#pragma once

#include "interpose/launch/dispatch.h"
#include "interpose/launch/kernels.h"
#include "rewrite/accumulate/table.h"
#include "rewrite/ptx/rewritten_kernel.h"

namespace detshim {

// The number under which the GPU reports this kernel's failures.
unsigned number_for_failures(const std::string& symbol, const rewriter::RewrittenKernel& rewritten);

const rewriter::CodeCache& code_cache();

// In `context`, which must be current. Throws Declined.
rewriter::Substitute substitute_for(const Launch& launch, const Kernel& kernel, DeviceContext& context,
                                    rewriter::Word stamp);

// Throws Declined before anything is enqueued.
void launch_rewritten(const Launch& launch, const Kernel& kernel);

[[gnu::cold]] void report_failure(unsigned kernel, rewriter::Failure failure);

// Reports the rewritten launches that have since turned out not to be deterministic. It does not call CUDA.
// If one gave a wrong result, it ends the process.
[[gnu::always_inline]] inline void report_failures() { rewriter::take_failures(report_failure); }

}  // namespace detshim
