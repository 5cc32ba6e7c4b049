// Picks the back end that rewrites a kernel: its PTX if it has any, and else its machine code.
#pragma once

#include "interpose/launch/images.h"

namespace detshim {

// Null if there is nothing to rewrite. Throws Declined and ScanError.
std::shared_ptr<const rewriter::RewrittenKernel> rewrite(const Kernel& kernel, const Examination& examination,
                                                         ptx::Scope scope);

}  // namespace detshim
