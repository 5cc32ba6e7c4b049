#include "replacements/ops/embedding/op.h"
#include "replacements/primitives/computed_row_kernels.cuh"

namespace detshim {

#define DETSHIM_EMBEDDING_KERNELS(T) DETSHIM_COMPUTED_TREE_KERNELS(embedding, EmbeddingRows, T)

DETSHIM_FOR_EACH_REAL(DETSHIM_EMBEDDING_KERNELS)

}  // namespace detshim
