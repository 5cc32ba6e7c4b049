#include "replacements/ops/losses/op.h"
#include "replacements/primitives/column_sums.cuh"
#include "replacements/primitives/plane_sums.cuh"

namespace detshim {

#define DETSHIM_PIXEL_LOSS_KERNEL(T) DETSHIM_COLUMN_SUM_KERNEL(pixel_loss, PixelLoss, T)

DETSHIM_FOR_EACH_REAL(DETSHIM_PIXEL_LOSS_KERNEL)
DETSHIM_PLANE_SUM_KERNELS(ctc_labels, CtcLabelGradient, f32)
DETSHIM_PLANE_SUM_KERNELS(ctc_labels, CtcLabelGradient, f64)

}  // namespace detshim
