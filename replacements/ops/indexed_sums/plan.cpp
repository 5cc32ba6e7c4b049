// PyTorch's sums and products at stored ids: index_add, scatter_add, bincount and embedding_bag's maximum.
#include <algorithm>

#include "replacements/shared/plans.h"
#include "replacements/shared/strided_scatter.h"
#include "replacements/shared/torch_tensors.h"

namespace detshim {
namespace {

// The two have one shape, but PyTorch has merged each one's axes where its strides allow.
std::vector<StridedAxis> common_axes(std::vector<torch::Axis> out, std::vector<torch::Axis> data) {
  std::vector<StridedAxis> axes;
  for (;;) {
    for (auto* each : {&out, &data})
      std::erase_if(*each, [](const torch::Axis& axis) { return axis.size == 1; });
    if (out.empty() && data.empty()) return axes;
    if (out.empty() || data.empty()) decline_sizes();
    const std::int64_t size = std::min(out.back().size, data.back().size);
    axes.push_back({size, {out.back().stride, data.back().stride, 0}});
    for (torch::Axis* axis : {&out.back(), &data.back()}) {
      if (size == 0 || axis->size % size != 0) decline_sizes();
      *axis = {axis->size / size, product_of(axis->stride, size)};
    }
  }
}

// Its size has been set to 1.
std::int64_t stride_along(const torch::Tensor& tensor, std::int64_t axis) {
  if (axis >= std::ssize(tensor.axes) || tensor.axes[axis].size != 1) decline_sizes();
  return tensor.axes[axis].stride;
}

Plan plan_indexed(const Arguments& arguments, bool product) {
  const char* const check = arguments.has("width") ? "width" : "elements";
  if (arguments.count(check) == 0) return nothing_to_do();
  const torch::Tensor out = torch::read_tensor_info(arguments.structure("out"));
  const torch::Tensor data = torch::read_tensor_info(arguments.structure("data"));
  const torch::Tensor ids = torch::read_tensor_info(arguments.structure("ids"));
  const double factor = element_of(arguments, "factor");
  StridedScatter scatter{common_axes(out.axes, data.axes),
                         arguments.count("segments"),
                         stride_along(out, arguments.count("out_axis")),
                         out.data,
                         data.data,
                         ids.data,
                         arguments.dtype("index"),
                         factor,
                         product};
  const std::int64_t times = arguments.has("width") ? 1 : ids.axes[0].size;
  if (product_of(count_of(scatter.axes), times) != arguments.count(check) || ids.axes.size() != 1)
    decline_sizes();
  scatter.axes.push_back(
      {ids.axes[0].size, {0, stride_along(data, arguments.count("data_axis")), ids.axes[0].stride}});
  return plan_strided_scatter(arguments.dtype("dtype"), scatter);
}

Plan plan_scattered(const Arguments& arguments, bool product) {
  const int bytes = size_of(arguments.dtype("dtype"));
  const StridedScatter scatter{
      torch::read_offset_calculator(
          arguments.structure("axes"),
          {{&Place::out, bytes}, {&Place::data, bytes}, {&Place::ids, size_of(arguments.dtype("index"))}}),
      arguments.count("segments"),
      arguments.count("segment_stride"),
      arguments.pointer("out"),
      arguments.pointer("data"),
      arguments.pointer("ids"),
      arguments.dtype("index"),
      1,
      product};
  if (count_of(scatter.axes) != arguments.count("elements")) decline_sizes();
  return plan_strided_scatter(arguments.dtype("dtype"), scatter);
}

}  // namespace

Plan plan_index_add(const Arguments& arguments) { return plan_indexed(arguments, false); }
Plan plan_index_multiply(const Arguments& arguments) { return plan_indexed(arguments, true); }
Plan plan_strided_scatter_add(const Arguments& arguments) { return plan_scattered(arguments, false); }
Plan plan_strided_scatter_multiply(const Arguments& arguments) { return plan_scattered(arguments, true); }

Plan plan_row_scatter_add(const Arguments& arguments) {
  const DType dtype = arguments.dtype("dtype");
  const auto in_elements = [&](const char* name) {
    const std::int64_t unit = arguments.option("unit") == "bytes" ? size_of(dtype) : 1;
    if (arguments.count(name) % unit != 0) decline_sizes();
    return arguments.count(name) / unit;
  };
  return plan_strided_scatter(dtype, {.axes = {{in_elements("width"), {1, 1, 0}},
                                               {arguments.count("rows"), {0, in_elements("data_stride"), 1}}},
                                      .segments = arguments.count("segments"),
                                      .segment_stride = in_elements("out_stride"),
                                      .out = arguments.pointer("out"),
                                      .data = arguments.pointer("data"),
                                      .ids = arguments.pointer("ids"),
                                      .index = arguments.dtype("index")});
}

Plan plan_strided_bincount(const Arguments& arguments) {
  const torch::Tensor out = torch::read_tensor_info(arguments.structure("out"));
  const torch::Tensor data = torch::read_tensor_info(arguments.structure("data"));
  const torch::Tensor ids = torch::read_tensor_info(arguments.structure("ids"));
  const std::int64_t bins = arguments.count("bins");
  const std::int64_t elements = arguments.count("elements");
  const auto stride_of = [](const torch::Tensor& tensor, std::int64_t size) {
    if (tensor.axes.size() != 1 || tensor.axes[0].size != size) decline_sizes();
    return tensor.axes[0].stride;
  };
  if (arguments.count("least") != 0 || arguments.count("most") != bins) decline_sizes();
  return plan_strided_scatter(arguments.dtype("dtype"),
                              {{{elements, {0, stride_of(data, elements), stride_of(ids, elements)}}},
                               bins,
                               stride_of(out, bins),
                               out.data,
                               data.data,
                               ids.data,
                               arguments.dtype("index")});
}

Plan plan_bag_max_grad(const Arguments& arguments) {
  const std::int64_t width = arguments.count("width");
  if (width == 0) return nothing_to_do();
  if (arguments.count("outputs") % width != 0) decline_sizes();
  return plan_strided_scatter(arguments.dtype("dtype"),
                              {.axes = {{width, {1, 1, 1}}, {arguments.count("rows"), {0, width, width}}},
                               .segments = arguments.count("outputs") / width,
                               .segment_stride = width,
                               .out = arguments.pointer("out"),
                               .data = arguments.pointer("data"),
                               .ids = arguments.pointer("ids"),
                               .index = arguments.dtype("index"),
                               .skipped = arguments.integer("skipped")});
}

}  // namespace detshim
