// Both gradients of cuDNN's sampler, which PyTorch uses for the plainest form of grid_sample.
#pragma once

#include "replacements/replacements.h"
#include "replacements/torch_tensors.h"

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
