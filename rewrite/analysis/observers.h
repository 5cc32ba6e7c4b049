// Finds what could tell that a kernel's updates were deferred.
#pragma once

#include "rewrite/analysis/deferral.h"

namespace detshim::ptx {

inline constexpr int kWidestAccess = 16;

// `plan` has its updates and helpers. This adds the accesses that can meet the updates, and their windows.
// Throws Declined if something would see a wrong value or wait for ever.
void plan_for_observers(Deferral& plan, const Origins& origins, Scope scope);

}  // namespace detshim::ptx
