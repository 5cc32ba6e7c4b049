// The gradients of PyTorch's max pooling that add at the stored place of each maximum.
#include <algorithm>

#include "replacements/shared/plans.h"
#include "replacements/shared/pooled_volumes.h"
#include "replacements/shared/strided_scatter.h"

namespace detshim {
namespace {

using torch::PooledVolumes;
using torch::Tensor;

// The first `plain_axes` choose a plane. An id of -1 stands for a window with no maximum.
Plan plan_maxima(DType dtype, const Tensor& out, const Tensor& data, const Tensor& ids,
                 std::size_t plain_axes) {
  if (out.axes.size() != data.axes.size() ||
      !std::ranges::equal(data.axes, ids.axes, {}, &torch::Axis::size, &torch::Axis::size))
    decline_sizes();
  StridedScatter scatter{.axes = {},
                         .segments = 1,
                         .segment_stride = pixel_stride(out, plain_axes),
                         .out = out.data,
                         .data = data.data,
                         .ids = ids.data,
                         .is_local = true,
                         .skipped = -1};
  for (std::size_t i = 0; i < data.axes.size(); ++i) {
    const bool is_plain = i < plain_axes;
    if (is_plain && out.axes[i].size != data.axes[i].size) decline_sizes();
    if (!is_plain) scatter.segments *= out.axes[i].size;
    scatter.axes.push_back(
        {data.axes[i].size, {is_plain ? out.axes[i].stride : 0, data.axes[i].stride, ids.axes[i].stride}});
  }
  return plan_strided_scatter(dtype, scatter);
}

Plan plan_slabs(const Arguments& arguments, std::int64_t frames) {
  const DType dtype = arguments.dtype("dtype");
  const PooledVolumes volumes = PooledVolumes::read(arguments, frames);
  const Tensor ids{arguments.pointer("ids"), volumes.data.axes};
  std::vector<Plan> plans;
  plans.reserve(volumes.slabs.size());
  for (const torch::Slab& slab : volumes.slabs) {
    plans.push_back(plan_maxima(dtype, planes_in(slab, volumes.out, dtype),
                                frames_in(slab, volumes.data, dtype), frames_in(slab, ids, DType::i64), 1));
  }
  return joined(std::move(plans));
}

}  // namespace

Plan plan_adaptive_max_grad(const Arguments& arguments) {
  return plan_slabs(arguments, arguments.shape().grid[0]);
}

Plan plan_max_pool_3d_grad(const Arguments& arguments) {
  const std::int64_t frames = std::int64_t{arguments.shape().grid[2]} * arguments.shape().block[2];
  if (!arguments.flag("channels_last")) return plan_slabs(arguments, frames);
  const auto size = [&](const char* name) { return arguments.count(name); };
  if (size("first_frame") != 0 ||
      frames < small_product({size("batch"), size("channels"), size("data_depth")}))
    throw Declined("its channels are last, and it is too large for one launch");
  const auto volumes = [&](const char* array, const std::string& prefix) {
    Tensor tensor =
        torch::contiguous(arguments.pointer(array), {size("batch"), arguments.count(prefix + "depth"),
                                                     arguments.count(prefix + "height"),
                                                     arguments.count(prefix + "width"), size("channels")});
    std::rotate(tensor.axes.begin() + 1, tensor.axes.end() - 1, tensor.axes.end());
    return tensor;
  };
  return plan_maxima(arguments.dtype("dtype"), volumes("out", ""), volumes("data", "data_"),
                     volumes("ids", "data_"), torch::kPlainAxes);
}

Plan plan_fractional_max_grad(const Arguments& arguments) {
  const auto tensor = [&](const char* name) {
    return torch::read_packed_accessor(arguments.structure(name));
  };
  const Tensor data = tensor("data");
  if (data.axes.size() <= torch::kPlainAxes || data.axes[0].size != arguments.shape().grid[2] ||
      data.axes[1].size != arguments.shape().grid[1])
    decline_sizes();
  return plan_maxima(arguments.dtype("dtype"), tensor("out"), data, tensor("ids"), torch::kPlainAxes);
}

}  // namespace detshim
