#include "replacements/ops/resize/op.h"

#include <algorithm>
#include <cfloat>

#include "replacements/shared/plans.h"

namespace detshim {
namespace {

template <bool kBilinear, bool kShrinks>
Plan plan_resize(const Arguments& arguments) {
  const std::string_view grid = arguments.option("grid");
  const auto read_axis = [&](const char* size, const char* resized, const char* scale) {
    const ResizeAxis<kBilinear> axis{arguments.small_count(size), arguments.small_count(resized),
                                     static_cast<float>(arguments.real(scale)),
                                     grid == "half-pixel" ? ResizeGrid::half_pixel
                                     : grid == "legacy"   ? ResizeGrid::legacy
                                                          : ResizeGrid::corners};
    const double last = double{axis.scale} * (axis.resized - 1);
    if (axis.scale >= 0 && last <= 1.001 * axis.size && axis.scale < 0x1p30F && axis.size < 1 << 30)
      return axis;
    throw Declined("its scale does not fit its sizes");
  };
  const int elements = arguments.small_count("elements");
  if (elements == 0) return nothing_to_do();
  ResizeGradient<kBilinear, kShrinks> op{0, read_axis("height", "data_height", "scale_y"),
                                         read_axis("width", "data_width", "scale_x"),
                                         arguments.small_count("channels"), arguments.pointer("data")};
  const auto& y = op.y;
  const auto& x = op.x;
  const int image = small_product({y.resized, x.resized, op.channels});
  if (image == 0 || elements % image != 0)
    throw Declined("its element count is not a whole number of images");
  op.batch = elements / image;
  const int outputs = small_product({op.batch, y.size, x.size, op.channels});
  if (outputs == 0) return nothing_to_do();

  const auto reach = [](const auto& axis) {
    return std::min<std::int64_t>(axis.resized, ceil_div(axis.resized, axis.size) * (kBilinear ? 2 : 1));
  };
  const DType dtype = arguments.dtype("dtype");
  // A weight is the fraction of a float position, and is only as precise as that.
  const double term_error = kBilinear ? FLT_EPSILON * (4.0 + y.size + x.size) : 0;
  return plan_column_sums(op, dtype,
                          {dtype, arguments.pointer("out"), outputs,
                           small_product({outputs / op.channels, op.columns_in_pixel()}), reach(y), reach(x)},
                          term_error);
}

}  // namespace

Plan plan_resize_grad(const Arguments& arguments) {
  const bool shrinks = arguments.count("data_width") < arguments.count("width");
  if (arguments.option("method") == "bilinear")
    return (shrinks ? plan_resize<true, true> : plan_resize<true, false>)(arguments);
  return (shrinks ? plan_resize<false, true> : plan_resize<false, false>)(arguments);
}

}  // namespace detshim
