#include "interpose/steer/cudnn/convolution_shape.h"

#include <algorithm>
#include <limits>

namespace detshim::cudnn {
namespace {

bool fits(const std::vector<std::int64_t>& values, std::size_t count, std::int64_t lowest) {
  return values.size() == count && std::ranges::all_of(values, [lowest](std::int64_t value) {
           return value >= lowest && value <= std::numeric_limits<int>::max();
         });
}

// Copies `from`, leaving `lead` values at the front and aligning the rest to the back.
template <class T, std::size_t N>
void spread(const std::vector<std::int64_t>& from, std::size_t lead, T filler, T (&to)[N]) {
  std::ranges::fill(to, filler);
  for (std::size_t i = 0; i < from.size(); ++i)
    to[i < lead ? i : i + N - from.size()] = static_cast<T>(from[i]);
}

}  // namespace

std::optional<DType> dtype_of(std::int64_t data_type) {
  switch (data_type) {
    case kFloat: return DType::f32;
    case kDouble: return DType::f64;
    case kHalf: return DType::f16;
    case kBfloat16: return DType::bf16;
    default: return std::nullopt;
  }
}

TensorShape read_tensor(const Library& library, Descriptor tensor) {
  constexpr int kMaxAxes = 8;
  DataType type{};
  int axes = 0;
  int sizes[kMaxAxes] = {};
  int strides[kMaxAxes] = {};
  if (library.get_tensor(tensor, kMaxAxes, &type, &axes, sizes, strides) != kSuccess) return {};
  axes = std::clamp(axes, 0, kMaxAxes);
  return {type, {sizes, sizes + axes}, {strides, strides + axes}};
}

std::optional<ConvGeometry> geometry_of(ConvDirection direction, const ConvolutionShape& shape) {
  const std::size_t axes = shape.strides.size();
  const auto dtype = dtype_of(shape.x.data_type);
  if (!dtype || axes > kSpatialAxes || !fits(shape.strides, axes, 1) || !fits(shape.paddings, axes, 0) ||
      !fits(shape.dilations, axes, 1)) {
    return std::nullopt;
  }
  ConvGeometry geometry{};
  geometry.direction = direction;
  geometry.dtype = *dtype;
  geometry.flipped = shape.mode == kTrueConvolution;
  spread(shape.strides, 0, 1, geometry.stride);
  spread(shape.paddings, 0, 0, geometry.padding);
  spread(shape.dilations, 0, 1, geometry.dilation);
  for (const auto& [from, to] :
       {std::pair(&shape.x, &geometry.x), {&shape.w, &geometry.w}, {&shape.y, &geometry.y}}) {
    if (from->data_type != shape.x.data_type || !fits(from->sizes, axes + 2, 1) ||
        from->strides.size() != axes + 2) {
      return std::nullopt;
    }
    spread(from->sizes, 2, 1, to->size);
    spread(from->strides, 2, std::int64_t{0}, to->stride);
  }
  const bool consistent =
      geometry.x.size[0] == geometry.y.size[0] && geometry.w.size[0] == geometry.y.size[1] &&
      geometry.x.size[1] % geometry.channels() == 0 && geometry.w.size[0] % geometry.groups() == 0;
  return consistent ? std::optional(geometry) : std::nullopt;
}

}  // namespace detshim::cudnn
