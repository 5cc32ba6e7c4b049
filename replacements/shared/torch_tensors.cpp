#include "replacements/shared/torch_tensors.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <ranges>
#include <utility>

#include "replacements/shared/plans.h"

namespace detshim::torch {
namespace {

constexpr std::size_t kMostAxes = 25;
constexpr std::size_t kPointer = 8;

void expect(bool is_so) {
  if (!is_so) throw Declined("a tensor's description makes no sense, so its layout may have changed");
}

std::uint64_t number_at(Bytes bytes, std::size_t offset, std::size_t width) {
  expect(offset + width <= bytes.size());
  std::uint64_t value = 0;
  std::memcpy(&value, bytes.data() + offset, width);
  return value;
}

Axis axis_at(Bytes bytes, std::size_t size_at, std::size_t stride_at, std::size_t width) {
  const std::uint64_t size = number_at(bytes, size_at, width);
  const std::uint64_t stride = number_at(bytes, stride_at, width);
  if (!std::in_range<int>(size) || !std::in_range<int>(stride))
    throw Declined("one of its tensors has a size or a stride of 2^31 or more");
  return {static_cast<std::int64_t>(size), static_cast<std::int64_t>(stride)};
}

Tensor tensor_in(Bytes bytes, std::size_t rank, std::size_t room, std::size_t width) {
  expect(rank >= 1 && rank <= room);
  Tensor tensor{std::bit_cast<void*>(number_at(bytes, 0, kPointer)), std::vector<Axis>(rank)};
  for (std::size_t i = 0; i < rank; ++i)
    tensor.axes[i] = axis_at(bytes, kPointer + i * width, kPointer + (room + i) * width, width);
  return tensor;
}

}  // namespace

int count_of(const Tensor& tensor) {
  int count = 1;
  for (const Axis& axis : tensor.axes) count = small_product({count, axis.size});
  return count;
}

int length_of(const Tensor& tensor) {
  std::int64_t length = 1;
  for (const Axis& axis : tensor.axes) length += small_product({axis.size - 1, axis.stride});
  return small_product({length});
}

bool is_dense(Tensor tensor) {
  std::ranges::sort(tensor.axes, {}, &Axis::stride);
  std::int64_t count = 1;
  return std::ranges::all_of(tensor.axes, [&count](const Axis& axis) {
    return axis.size == 1 || axis.stride == std::exchange(count, count * axis.size);
  });
}

std::int64_t pixel_stride(const Tensor& tensor, std::size_t first_axis) {
  std::int64_t stride = 1;
  std::int64_t pixels = 1;
  for (const Axis& axis : tensor.axes | std::views::drop(first_axis) | std::views::reverse) {
    if (pixels == 1) stride = axis.stride;
    if (axis.size > 1 && axis.stride != stride * pixels)
      throw Declined("its output has gaps between its rows");
    pixels = small_product({pixels, axis.size});
  }
  return stride;
}

Tensor contiguous(void* data, const std::vector<std::int64_t>& sizes) {
  Tensor tensor{data, std::vector<Axis>(sizes.size())};
  std::int64_t stride = 1;
  for (std::size_t i = sizes.size(); i-- > 0; stride = small_product({stride, sizes[i]})) {
    if (sizes[i] < 0) decline_sizes();
    tensor.axes[i] = {sizes[i], stride};
  }
  return tensor;
}

Tensor narrowed(Tensor tensor, DType dtype, std::size_t axis, std::int64_t first, std::int64_t count) {
  if (axis >= tensor.axes.size() || first + count > tensor.axes[axis].size) decline_sizes();
  tensor.data = static_cast<std::byte*>(tensor.data) + first * tensor.axes[axis].stride * size_of(dtype);
  tensor.axes[axis].size = count;
  return tensor;
}

std::vector<Slab> slabs_of(std::int64_t first, std::int64_t count, std::int64_t frames) {
  if (frames == 0) decline_sizes();
  std::vector<Slab> slabs;
  for (const std::int64_t end = first + count; first < end;
       first += slabs.back().planes * slabs.back().frames) {
    const std::int64_t frame = first % frames;
    const std::int64_t taken = std::min(frames - frame, end - first);
    slabs.push_back({first / frames, taken == frames ? (end - first) / frames : 1, frame, taken});
  }
  return slabs;
}

Tensor read_tensor_info(Bytes bytes) {
  const std::size_t width = bytes.size() / (2 * kMostAxes);
  expect(width == 4 || width == 8);
  return tensor_in(bytes, number_at(bytes, kPointer + 2 * kMostAxes * width, sizeof(int)), kMostAxes, width);
}

Tensor read_packed_accessor(Bytes bytes) {
  expect(bytes.size() % (2 * kPointer) == kPointer);
  const std::size_t rank = bytes.size() / (2 * kPointer);
  return tensor_in(bytes, rank, rank, kPointer);
}

// The rank; for each axis its size, which in 32 bits has two numbers that help to divide by it; and for each
// axis the tensors' strides.
std::vector<StridedAxis> read_offset_calculator(Bytes bytes, std::initializer_list<Walked> tensors) {
  const bool is_narrow = bytes.size() == 4 + kMostAxes * (12 + 4 * tensors.size());
  expect(is_narrow || bytes.size() == 8 + kMostAxes * (8 + 8 * tensors.size()));
  const std::size_t word = is_narrow ? 4 : 8;
  const std::size_t divider = is_narrow ? 12 : 8;
  const std::size_t rank = number_at(bytes, 0, sizeof(int));
  expect(rank <= kMostAxes);
  std::vector<StridedAxis> axes(rank);
  std::size_t stride_at = word + kMostAxes * divider;
  for (std::size_t i = 0; i < rank; ++i) {
    for (const auto& [stride, unit] : tensors) {
      const Axis axis = axis_at(bytes, word + i * divider, stride_at, word);
      if (axis.stride % unit != 0) decline_sizes();
      axes[i].size = axis.size;
      axes[i].stride.*stride = axis.stride / unit;
      stride_at += word;
    }
  }
  return axes;
}

std::int64_t read_array_entry(Bytes bytes, std::size_t index) {
  const std::uint64_t value = number_at(bytes, index * sizeof(value), sizeof(value));
  expect(std::in_range<std::int64_t>(value));
  return static_cast<std::int64_t>(value);
}

}  // namespace detshim::torch
