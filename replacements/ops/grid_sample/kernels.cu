#include "replacements/ops/grid_sample/op.h"
#include "replacements/primitives/column_sums.cuh"
#include "replacements/primitives/plane_sums.cuh"

namespace detshim {

#define DETSHIM_GRID_SAMPLE_KERNELS(T)                              \
  DETSHIM_PLANE_SUM_KERNELS(sampled_image, SampledImageGradient, T) \
  DETSHIM_COLUMN_SUM_KERNEL(sampled_grid, SampledGridGradient, T)

DETSHIM_FOR_EACH_REAL(DETSHIM_GRID_SAMPLE_KERNELS)

}  // namespace detshim
