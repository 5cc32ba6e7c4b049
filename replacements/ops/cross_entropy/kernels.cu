#include <math_constants.h>

#include "replacements/ops/cross_entropy/op.h"
#include "replacements/primitives/fold.cuh"

namespace detshim {
namespace {

// The original sums a whole row in which only the label's term is not zero. A bad label gives NaN.
template <class T>
__device__ __forceinline__ void sparse_loss(const SparseLossParams& p) {
  using A = Accumulator<T>;
  const std::int64_t row = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (row >= p.rows) return;
  const std::uint32_t label = p.labels.key(static_cast<int>(row), p.rows);
  A loss = CUDART_NAN_F;
  if (label != kNoKey) {
    loss = log(static_cast<A>(static_cast<const T*>(p.sum_exp)[row])) -
           static_cast<A>(static_cast<const T*>(p.logits)[row * p.labels.range + label]);
  }
  const Target<T> target{p.out, p.rows, row};
  if (!p.overwrite) return fold_with_subnormals<Sum>(target, loss);
  *target.address() = static_cast<T>(A(0) + loss);
}

}  // namespace

#define DETSHIM_SPARSE_LOSS_KERNEL(T) \
  extern "C" __global__ void detshim_sparse_loss_##T(const SparseLossParams p) { sparse_loss<T>(p); }

DETSHIM_FOR_EACH_REAL(DETSHIM_SPARSE_LOSS_KERNEL)

}  // namespace detshim
