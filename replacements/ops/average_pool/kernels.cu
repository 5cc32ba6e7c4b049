#include "replacements/ops/average_pool/op.h"
#include "replacements/primitives/column_sums.cuh"

namespace detshim {

#define DETSHIM_AVERAGE_POOL_KERNEL(T) DETSHIM_COLUMN_SUM_KERNEL(average_pool, AveragePoolGradient, T)

DETSHIM_FOR_EACH_REAL(DETSHIM_AVERAGE_POOL_KERNEL)

}  // namespace detshim
