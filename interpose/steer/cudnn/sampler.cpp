// Replaces the backward pass of cuDNN's spatial sampler, which has no deterministic algorithm.
#include "formats/settings.h"
#include "interpose/binding/define.h"
#include "interpose/launch/contexts.h"
#include "interpose/report/summary.h"
#include "interpose/steer/cudnn/convolution_shape.h"
#include "interpose/steer/cudnn/library.h"
#include "replacements/ops/grid_sample/spatial_transformer.h"

namespace detshim::cudnn {

Status on_sampler_backward(SamplerBackward real, Handle handle, Descriptor sampler, const void* alpha,
                           Descriptor x, void* x_data, const void* beta, Descriptor dx, void* dx_data,
                           const void* grid_alpha, Descriptor dy, void* dy_data, void* grid,
                           const void* grid_beta, void* grid_gradient) {
  const auto original = [&] {
    return real(handle, sampler, alpha, x, x_data, beta, dx, dx_data, grid_alpha, dy, dy_data, grid,
                grid_beta, grid_gradient);
  };
  const Library& library = Library::of(real);
  const auto dtype = dtype_of(read_tensor(library, x).data_type);
  const bool is_well_formed = dtype && handle && sampler && alpha && beta && grid_alpha && grid_beta &&
                              x_data && dx_data && dy_data && grid && grid_gradient;
  if (!is_well_formed || count_if_left_alone(kSamplerSteering)) return original();
  const auto factor = [&](const void* value) {
    return dtype == DType::f64 ? *static_cast<const double*>(value) : *static_cast<const float*>(value);
  };
  const auto tensor = [&](Descriptor descriptor, void* data) {
    const TensorShape shape = read_tensor(library, descriptor);
    if (dtype_of(shape.data_type) != dtype) throw Declined("its tensors differ in type");
    torch::Tensor read{data, {}};
    for (std::size_t i = 0; i < shape.sizes.size(); ++i)
      read.axes.push_back({shape.sizes[i], shape.strides[i]});
    return read;
  };
  try {
    if (factor(alpha) != 1 || factor(grid_alpha) != 1 || factor(beta) != 0 || factor(grid_beta) != 0)
      throw Declined("it scales or blends its results");
    const Plan plan = plan_sampler_gradients(
        {*dtype, tensor(x, x_data), tensor(dy, dy_data), grid, tensor(dx, dx_data), grid_gradient});
    enqueue_replacement(library.stream_of(handle), plan.enqueue);
    tally(Outcome::redirected, kSamplerSteering).add();
    return kSuccess;
  } catch (const Declined& declined) {
    const Status status = original();
    if (status == kSuccess) tally(Outcome::not_fixed, kSamplerSteering, declined.what()).add();
    return status;
  }
}

DETSHIM_CUDNN_SAMPLER_HOOKS(DETSHIM_DEFINE)

}  // namespace detshim::cudnn
