#include "replacements/ops/depthwise/op.h"

#include "replacements/shared/plans.h"

namespace detshim {
namespace {

constexpr int kWantedFilterBlocks = 264;  // one wave on an H100; changes results

template <class Op>
Plan plan_depthwise(const Arguments& arguments) {
  const auto size = [&](const char* name) { return arguments.small_count(name); };
  const Op op{{size("batch"),
               {size("height"), size("filter_height"), size("data_height"), size("stride"), 1, size("pad_y")},
               {size("width"), size("filter_width"), size("data_width"), size("stride"), 1, size("pad_x")}},
              size("channels"),
              size("multiplier"),
              arguments.option("layout") == "nchw",
              arguments.pointer("image"),
              arguments.pointer("data")};
  const WindowAxis& y = op.y;
  const WindowAxis& x = op.x;
  const int filters = small_product({op.channels, op.multiplier});
  const int elements = small_product({op.batch, y.windows, x.windows, filters});
  small_product({op.batch, y.size, x.size, op.channels});
  // Padding at the end can add windows, but no window that fits is left out.
  const auto has_every_window = [](const WindowAxis& axis) {
    return axis.stride > 0 &&
           std::int64_t{axis.windows} * axis.stride + axis.taps > std::int64_t{axis.size} + axis.padding;
  };
  if (filters != size("data_channels") || !has_every_window(y) || !has_every_window(x) ||
      (arguments.has("elements") && elements != size("elements"))) {
    decline_sizes();
  }
  if (x.size == 0 || y.size == 0) return nothing_to_do();
  const DType dtype = arguments.dtype("dtype");
  return plan_column_sums(op, dtype,
                          {dtype, arguments.pointer("out"), small_product({y.taps, x.taps, filters}),
                           small_product({ceil_div(y.taps, Op::kSide), op.squares_across(), op.groups()}),
                           op.steps(), 4 * Op::kStretch, !op.channels_first, kWantedFilterBlocks});
}

}  // namespace

Plan plan_depthwise_filter_grad(const Arguments& arguments) {
  return arguments.dtype("dtype") == DType::f64 ? plan_depthwise<DoubleDepthwise>(arguments)
                                                : plan_depthwise<NarrowDepthwise>(arguments);
}

}  // namespace detshim
