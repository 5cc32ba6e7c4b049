// PyTorch's tensors, and the structs in which it passes them to its kernels. Each function throws Declined if
// a tensor cannot be what it expects.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/dtype.h"
#include "replacements/shared/strided_axes.h"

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

// One of the tensors of an offset calculator: which stride is its, and how many of that stride's units make
// an element.
struct Walked {
  std::int64_t Place::* stride;
  int unit;
};

// An offset calculator walks tensors of one shape. Returns their axes, the innermost first.
std::vector<StridedAxis> read_offset_calculator(Bytes bytes, std::initializer_list<Walked> tensors);

// Of an array of 64-bit values that are not negative.
std::int64_t read_array_entry(Bytes bytes, std::size_t index);

}  // namespace detshim::torch
