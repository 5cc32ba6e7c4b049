#include "replacements/ops/padding/op.h"
#include "replacements/primitives/column_sums.cuh"

namespace detshim {

#define DETSHIM_PADDING_KERNEL(T) DETSHIM_COLUMN_SUM_KERNEL(padding, PaddingGradient, T)

DETSHIM_FOR_EACH_REAL(DETSHIM_PADDING_KERNEL)

}  // namespace detshim
