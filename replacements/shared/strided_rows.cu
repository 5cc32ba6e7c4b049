#include "replacements/primitives/computed_row_kernels.cuh"
#include "replacements/primitives/plane_sums.cuh"
#include "replacements/shared/strided_rows.h"

namespace detshim {

DETSHIM_COMPUTED_ROW_KERNELS(strided, StridedRows, f16)
DETSHIM_COMPUTED_ROW_KERNELS(strided, StridedRows, bf16)
DETSHIM_COMPUTED_ROW_KERNELS(strided, StridedRows, f32)
DETSHIM_COMPUTED_TREE_KERNELS(strided, StridedRows, f64)

#define DETSHIM_STRIDED_KERNELS(T)                          \
  DETSHIM_COMPUTED_PRODUCT_KERNELS(strided, StridedRows, T) \
  DETSHIM_PLANE_SUM_KERNELS(strided_planes, StridedPlanes, T)

DETSHIM_FOR_EACH_REAL(DETSHIM_STRIDED_KERNELS)

}  // namespace detshim
