// Plans a SeparableGradient from two tensors.
#pragma once

#include <utility>

#include "replacements/shared/plans.h"
#include "replacements/shared/separable.h"
#include "replacements/shared/torch_tensors.h"

namespace detshim {

// A thread takes several channels, so there should be many.
inline void take_images_as_channels(torch::Tensor& out, torch::Tensor& data) {
  const auto follow = [](const torch::Tensor& tensor) {
    return tensor.axes[1].size == 1 || tensor.axes[0].stride == tensor.axes[1].size * tensor.axes[1].stride;
  };
  if (!follow(out) || !follow(data)) return;
  for (torch::Tensor* tensor : {&out, &data}) {
    const torch::Axis images = std::exchange(tensor->axes[0], {1, 0});
    torch::Axis& channels = tensor->axes[1];
    channels = {images.size * channels.size, channels.size == 1 ? images.stride : channels.stride};
  }
}

// describe(axis, from_last) fills in the op's part of each axis that the image has. The others must do
// nothing.
template <class Op, class Describe>
Plan plan_separable(DType dtype, torch::Tensor out, torch::Tensor data, const Describe& describe) {
  const std::size_t rank = out.axes.size();
  if (rank <= torch::kPlainAxes || rank > torch::kPlainAxes + 3 || data.axes.size() != rank ||
      out.axes[0].size != data.axes[0].size || out.axes[1].size != data.axes[1].size)
    decline_sizes();
  if (count_of(out) == 0 || count_of(data) == 0) return nothing_to_do();
  if (count_of(out) > length_of(out)) throw Declined("its output has overlaps");
  take_images_as_channels(out, data);
  const auto sizes_of = [&](std::size_t i) {
    return ImageAxis{static_cast<int>(out.axes[i].size), static_cast<int>(data.axes[i].size),
                     static_cast<int>(out.axes[i].stride), static_cast<int>(data.axes[i].stride)};
  };
  Op op{sizes_of(0), sizes_of(1), {}, {}, {}, data.data, length_of(data), rank < torch::kPlainAxes + 3};
  const std::array axes{&op.x, &op.y, &op.z};
  for (int from_last = 0; from_last + torch::kPlainAxes < rank; ++from_last) {
    static_cast<ImageAxis&>(*axes[from_last]) = sizes_of(rank - 1 - from_last);
    describe(*axes[from_last], from_last);
  }
  ColumnSums job{dtype,
                 out.data,
                 length_of(out),
                 small_product({count_of(out) / op.channels.size, op.groups()}),
                 op.z.typical_readers() * op.y.typical_readers(),
                 op.x.typical_readers()};
  // The sums of chunks are brought together for every output, also in a gap.
  if (!is_dense(out)) job.wanted_blocks = 1;
  return plan_column_sums(op, dtype, job,
                          interpolation_error(dtype, std::int64_t{op.x.size} + op.y.size + op.z.size));
}

}  // namespace detshim
