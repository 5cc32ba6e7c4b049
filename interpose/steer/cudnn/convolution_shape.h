// A convolution and its tensors, as either of cuDNN's interfaces describes them.
#pragma once

#include <optional>
#include <vector>

#include "interpose/steer/cudnn/library.h"
#include "replacements/ops/convolution/geometry.h"

namespace detshim::cudnn {

struct TensorShape {
  std::int64_t data_type;
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> strides;
};

std::optional<DType> dtype_of(std::int64_t data_type);

// From a legacy descriptor. It has no axes if cuDNN cannot read it.
TensorShape read_tensor(const Library& library, Descriptor tensor);

struct ConvolutionShape {
  TensorShape x, w, y;
  std::vector<std::int64_t> strides;
  std::vector<std::int64_t> paddings;
  std::vector<std::int64_t> dilations;
  std::int64_t mode;
};

// Nothing if the shape is inconsistent or has a form that the kernels lack.
std::optional<ConvGeometry> geometry_of(ConvDirection direction, const ConvolutionShape& shape);

}  // namespace detshim::cudnn
