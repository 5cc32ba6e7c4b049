#include "replacements/ops/vision/op.h"
#include "replacements/primitives/plane_sums.cuh"

namespace detshim {

#define DETSHIM_VISION_KERNELS(T)                           \
  DETSHIM_PLANE_SUM_KERNELS(roi_align, RoiAlignGradient, T) \
  DETSHIM_PLANE_SUM_KERNELS(roi_pool, RoiPoolGradient, T)   \
  DETSHIM_PLANE_SUM_KERNELS(deformable_input, DeformableInputGradient, T)

DETSHIM_VISION_KERNELS(f16)
DETSHIM_VISION_KERNELS(f32)
DETSHIM_VISION_KERNELS(f64)

}  // namespace detshim
