#include "replacements/ops/scatter/op.h"
#include "replacements/primitives/computed_row_kernels.cuh"

namespace detshim {

DETSHIM_COMPUTED_ROW_KERNELS(indexed, IndexedRows, f16)
DETSHIM_COMPUTED_ROW_KERNELS(indexed, IndexedRows, bf16)
DETSHIM_COMPUTED_ROW_KERNELS(indexed, IndexedRows, f32)
DETSHIM_COMPUTED_TREE_KERNELS(indexed, IndexedRows, f64)

}  // namespace detshim
