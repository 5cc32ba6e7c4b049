#include "replacements/ops/crop_and_resize/op.h"
#include "replacements/primitives/column_sums.cuh"
#include "replacements/primitives/computed_row_kernels.cuh"

namespace detshim {

DETSHIM_COMPUTED_ROW_KERNELS(crop_image, CropImageRows, f16)
DETSHIM_COMPUTED_ROW_KERNELS(crop_image, CropImageRows, f32)
DETSHIM_COMPUTED_TREE_KERNELS(crop_image, CropImageRows, f64)
DETSHIM_COLUMN_SUM_KERNEL(crop_box, CropBoxGradient, f16)
DETSHIM_COLUMN_SUM_KERNEL(crop_box, CropBoxGradient, f32)
DETSHIM_COLUMN_SUM_KERNEL(crop_box, CropBoxGradient, f64)

}  // namespace detshim
