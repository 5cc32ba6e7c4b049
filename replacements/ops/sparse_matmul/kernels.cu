#include "replacements/ops/sparse_matmul/op.h"
#include "replacements/primitives/computed_row_kernels.cuh"

namespace detshim {

DETSHIM_COMPUTED_ROW_KERNELS(sparse_product, SparseProductRows, f16)
DETSHIM_COMPUTED_ROW_KERNELS(sparse_product, SparseProductRows, f32)
DETSHIM_COMPUTED_TREE_KERNELS(sparse_product, SparseProductRows, f64)

}  // namespace detshim
