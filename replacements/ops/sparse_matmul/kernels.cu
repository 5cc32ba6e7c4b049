#include "replacements/primitives/computed_rows.cuh"
#include "replacements/sparse_matmul.h"

namespace detshim {

DETSHIM_COMPUTED_ROW_KERNELS(sparse_product, SparseProductRows, f16)
DETSHIM_COMPUTED_ROW_KERNELS(sparse_product, SparseProductRows, f32)
DETSHIM_COMPUTED_TREE_KERNELS(sparse_product, SparseProductRows, f64)

}  // namespace detshim
