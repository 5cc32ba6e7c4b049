// torch.compile times several variants of each reduction, which add in different orders.
#pragma once

#include <cuda.h>

namespace detshim {

struct Kernel;

// Reports it if this new handle is the second variant of a kernel that is being timed, or if Python compiled
// it without the variables that keep timing out.
void watch_for_timed_forms(CUfunction handle, const Kernel& kernel);

}  // namespace detshim
