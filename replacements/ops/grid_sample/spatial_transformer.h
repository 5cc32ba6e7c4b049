// Both gradients of cuDNN's sampler, which PyTorch uses for the plainest variant of grid_sample.
#pragma once

#include "replacements/shared/torch_tensors.h"
#include "runtime/plan.h"

namespace detshim {

struct SamplerGradients {
  DType dtype;
  torch::Tensor image;
  torch::Tensor data;
  void* grid;  // contiguous
  torch::Tensor image_gradient;
  void* grid_gradient;
};

// It overwrites the two gradients. Throws Declined.
Plan plan_sampler_gradients(const SamplerGradients& job);

}  // namespace detshim
