#include "replacements/ops/resample/op.h"

#include <algorithm>

#include "replacements/shared/separable_plan.h"

namespace detshim {
namespace {

using torch::Tensor;

template <class Op>
Plan plan_resample(const Arguments& arguments, const Tensor& out, const Tensor& data, int smooth_reach = 1) {
  // PyTorch then copies, whatever the scale.
  const bool is_same_size =
      std::ranges::equal(out.axes, data.axes, {}, &torch::Axis::size, &torch::Axis::size);
  const bool has_corners = arguments.has("corners") && arguments.flag("corners");
  return plan_separable<Op>(arguments.dtype("dtype"), out, data, [&](auto& axis, int from_last) {
    axis.scale = is_same_size ? 1 : arguments.real(std::array{"scale_x", "scale_y", "scale_z"}[from_last]);
    axis.shift = has_corners ? 0 : 0.5F;
    axis.smooth_reach = smooth_reach;
    if (!(axis.scale >= 0 && axis.scale * (axis.resized - 1) <= 1.001 * axis.size && axis.scale < 0x1p27 &&
          axis.size < 1 << 27))
      throw Declined("its scale does not fit its sizes");
  });
}

}  // namespace

Plan plan_interpolation_grad(const Arguments& arguments) {
  const Tensor out = torch::read_packed_accessor(arguments.structure("out"));
  const Tensor data = torch::read_packed_accessor(arguments.structure("data"));
  const std::size_t rank =
      torch::kPlainAxes + 1 + (arguments.has("scale_y") ? 1 : 0) + (arguments.has("scale_z") ? 1 : 0);
  if (out.axes.size() != rank || data.axes.size() != rank) decline_sizes();
  const std::string_view filter = arguments.option("filter");
  if (filter == "linear") return plan_resample<LinearResample>(arguments, out, data);
  if (filter == "cubic") return plan_resample<CubicResample>(arguments, out, data);
  return plan_resample<SmoothResample>(arguments, out, data, filter == "smooth-cubic" ? 2 : 1);
}

// With `elements`, the channels are last.
Plan plan_bilinear_grad(const Arguments& arguments) {
  const int channels = arguments.small_count("channels");
  const bool is_channels_last = arguments.has("elements");
  const int data_image =
      small_product({arguments.count("data_height"), arguments.count("data_width"), channels});
  if (data_image == 0) return nothing_to_do();
  const int elements = is_channels_last ? arguments.small_count("elements") : data_image;
  if (elements % data_image != 0) throw Declined("its element count is not a whole number of images");
  const auto tensor = [&](const char* array, const char* height_name, const char* width_name) -> Tensor {
    const std::int64_t height = arguments.small_count(height_name);
    const std::int64_t width = arguments.small_count(width_name);
    const std::int64_t pixel = is_channels_last ? channels : 1;
    return {arguments.pointer(array),
            {{elements / data_image, small_product({height, width, channels})},
             {channels, is_channels_last ? 1 : height * width},
             {height, width * pixel},
             {width, pixel}}};
  };
  return plan_resample<LinearResample>(arguments, tensor("out", "height", "width"),
                                       tensor("data", "data_height", "data_width"));
}

}  // namespace detshim
