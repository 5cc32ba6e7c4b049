#include "replacements/ops/resample/op.h"
#include "replacements/primitives/column_sums.cuh"

namespace detshim {

#define DETSHIM_RESAMPLE_KERNELS(T)                             \
  DETSHIM_COLUMN_SUM_KERNEL(resample_linear, LinearResample, T) \
  DETSHIM_COLUMN_SUM_KERNEL(resample_cubic, CubicResample, T)   \
  DETSHIM_COLUMN_SUM_KERNEL(resample_smooth, SmoothResample, T)

DETSHIM_FOR_EACH_REAL(DETSHIM_RESAMPLE_KERNELS)

}  // namespace detshim
