// Steers max pooling to the mode whose gradient has no atomics. The forward result is the same in both.
#include "formats/settings.h"
#include "interpose/binding/define.h"
#include "interpose/report/summary.h"
#include "interpose/steer/cudnn/abi.h"

namespace detshim::cudnn {
namespace {

int steered(int mode) {
  if (mode != kMaxPool || count_if_left_alone(kMaxPoolSteering)) return mode;
  static Tally& counter = tally(Outcome::steered, kMaxPoolSteering, "deterministic mode");
  counter.add();
  return kDeterministicMaxPool;
}

}  // namespace

Status on_set_pooling_2d(Status (*real)(Descriptor, int, int, int, int, int, int, int, int),
                         Descriptor pooling, int mode, int nan_option, int height, int width, int pad_y,
                         int pad_x, int stride_y, int stride_x) {
  return real(pooling, steered(mode), nan_option, height, width, pad_y, pad_x, stride_y, stride_x);
}

Status on_set_pooling_nd(Status (*real)(Descriptor, int, int, int, const int*, const int*, const int*),
                         Descriptor pooling, int mode, int nan_option, int axes, const int* window,
                         const int* padding, const int* strides) {
  return real(pooling, steered(mode), nan_option, axes, window, padding, strides);
}

DETSHIM_CUDNN_POOLING_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim::cudnn
