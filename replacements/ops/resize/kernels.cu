#include "replacements/ops/resize/op.h"
#include "replacements/primitives/column_sums.cuh"

namespace detshim {

#define DETSHIM_RESIZE_KERNELS(T)                                 \
  DETSHIM_COLUMN_SUM_KERNEL(bilinear_shrink, BilinearShrink, T)   \
  DETSHIM_COLUMN_SUM_KERNEL(bilinear_enlarge, BilinearEnlarge, T) \
  DETSHIM_COLUMN_SUM_KERNEL(nearest_shrink, NearestShrink, T)     \
  DETSHIM_COLUMN_SUM_KERNEL(nearest_enlarge, NearestEnlarge, T)

DETSHIM_FOR_EACH_REAL(DETSHIM_RESIZE_KERNELS)

}  // namespace detshim
