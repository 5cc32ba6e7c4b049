// Kernels that are deterministic themselves when they are launched in a certain way.
#include "replacements/shared/rerun.h"

namespace detshim {

// A histogram that counts in floats is exact, in any order, while each count is.
Plan plan_whole_counts(const Arguments& arguments) {
  if (arguments.dtype("dtype") == DType::f32 && arguments.count("elements") > 1 << 24)
    throw Declined("it counts in float32, and a bin could pass 2^24");
  return rerun_once(arguments, {arguments.shape().grid});
}

Plan plan_one_block_wide(const Arguments& arguments) { return rerun_one_block_wide(arguments); }

}  // namespace detshim
