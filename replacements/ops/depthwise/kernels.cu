#include "replacements/ops/depthwise/op.h"
#include "replacements/primitives/column_sums.cuh"

namespace detshim {

DETSHIM_COLUMN_SUM_KERNEL(depthwise, NarrowDepthwise, f16)
DETSHIM_COLUMN_SUM_KERNEL(depthwise, NarrowDepthwise, bf16)
DETSHIM_COLUMN_SUM_KERNEL(depthwise, NarrowDepthwise, f32)
DETSHIM_COLUMN_SUM_KERNEL(depthwise, DoubleDepthwise, f64)

}  // namespace detshim
