// Decides whether a kernel's float atomics can be deferred without changing what it computes.
#pragma once

#include "rewrite/analysis/deferral.h"

namespace detshim::ptx {

// Throws Declined with the reason, which completes "it cannot be rewritten, because ...". The result refers
// to `module`.
Deferral plan_deferral(const Module& module, Text kernel, Scope scope);

}  // namespace detshim::ptx
