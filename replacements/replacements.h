// Plans a redirected launch. cmake/Ops.cmake generates the definition from the folders in ops/.
#pragma once

#include "kernel_db/arguments.h"
#include "runtime/plan.h"

namespace detshim {

// The launch's signature must come from a Database over all_replacements(). Throws Declined if the launch
// asks for something that its replacement cannot do.
Plan plan_replacement(const Arguments& arguments);

}  // namespace detshim
