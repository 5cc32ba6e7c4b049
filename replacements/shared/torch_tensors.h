// PyTorch's tensors, and the structs in which it passes them to its kernels. Each function throws Declined if
// a tensor cannot be what it expects.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/dtype.h"

namespace detshim::torch {

using Bytes = std::span<const std::byte>;

// Both are below 2^31.
struct Axis {
  std::int64_t size;
  std::int64_t stride;
};

struct Tensor {
  void* data;
  std::vector<Axis> axes;  // the outermost first
};

inline constexpr std::size_t kPlainAxes = 2;  // of an image: the batch and the channels

// Both are below 2^31. The length runs from the first element to the last.
int count_of(const Tensor& tensor);
int length_of(const Tensor& tensor);
bool is_dense(Tensor tensor);
// The one stride that walks all axes from `first_axis` on.
std::int64_t pixel_stride(const Tensor& tensor, std::size_t first_axis = kPlainAxes);

Tensor contiguous(void* data, const std::vector<std::int64_t>& sizes);
Tensor narrowed(Tensor tensor, DType dtype, std::size_t axis, std::int64_t first, std::int64_t count);

// A launch for volumes takes a run of frames, which may start and end inside a plane.
struct Slab {
  std::int64_t first_plane, planes;
  std::int64_t first_frame, frames;
};
std::vector<Slab> slabs_of(std::int64_t first, std::int64_t count, std::int64_t frames);

// A pointer, 25 sizes, 25 strides and the rank, with sizes of 4 or 8 bytes.
Tensor read_tensor_info(Bytes bytes);

// A pointer, the sizes and the strides, of 8 bytes each.
Tensor read_packed_accessor(Bytes bytes);

// An offset calculator walks three tensors of one shape. Returns each one's axes, the innermost first, with
// strides in bytes.
std::array<std::vector<Axis>, 3> read_offset_calculator(Bytes bytes);

}  // namespace detshim::torch
