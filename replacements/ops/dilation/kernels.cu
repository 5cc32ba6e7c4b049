#include "replacements/ops/dilation/op.h"
#include "replacements/primitives/column_sums.cuh"
#include "replacements/primitives/computed_row_kernels.cuh"

namespace detshim {

#define DETSHIM_DILATION_KERNELS(T)                                     \
  DETSHIM_COLUMN_SUM_KERNEL(dilation_filter, DilationFilterGradient, T) \
  DETSHIM_COMPUTED_SINGLE_KERNELS(dilation_input, DilationInputRows, T)

DETSHIM_FOR_EACH_REAL(DETSHIM_DILATION_KERNELS)
DETSHIM_COMPUTED_SCATTER_KERNELS(dilation_input, DilationInputRows, f16)
DETSHIM_COMPUTED_SCATTER_KERNELS(dilation_input, DilationInputRows, bf16)
DETSHIM_COMPUTED_SCATTER_KERNELS(dilation_input, DilationInputRows, f32)

}  // namespace detshim
