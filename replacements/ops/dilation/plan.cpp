#include "replacements/ops/dilation/op.h"

#include "replacements/shared/plans.h"

namespace detshim {
namespace {

Dilation read_dilation(const Arguments& arguments) {
  const auto size = [&](const char* name) { return arguments.small_count(name); };
  const Dilation dilation{{size("batch"),
                           {size("height"), size("filter_height"), size("data_height"), size("stride_y"),
                            size("rate_y"), size("pad_y")},
                           {size("width"), size("filter_width"), size("data_width"), size("stride_x"),
                            size("rate_x"), size("pad_x")}},
                          size("channels"),
                          arguments.pointer("image"),
                          arguments.pointer("filter"),
                          arguments.pointer("data")};
  small_product({dilation.batch, dilation.y.size, dilation.x.size, dilation.channels});
  small_product({dilation.batch, dilation.y.windows, dilation.x.windows, dilation.channels});
  small_product({dilation.y.taps, dilation.x.taps, dilation.channels});
  return dilation;
}

}  // namespace

Plan plan_dilation_input_grad(const Arguments& arguments) {
  const DilationInputRows rows{read_dilation(arguments)};
  const DType dtype = arguments.dtype("dtype");
  return plan_computed_rows(rows, dtype,
                            {.dtype = dtype,
                             .rows = std::int64_t{rows.count()} * rows.channels,
                             .width = 1,
                             .segments = small_product({rows.batch, rows.y.size, rows.x.size, rows.channels}),
                             .out = arguments.pointer("out")});
}

Plan plan_dilation_filter_grad(const Arguments& arguments) {
  const DilationFilterGradient op{read_dilation(arguments)};
  const DType dtype = arguments.dtype("dtype");
  const std::int64_t taps = std::int64_t{op.y.taps} * op.x.taps;
  return plan_column_sums(
      op, dtype,
      {dtype, arguments.pointer("out"), taps * op.channels,
       small_product({ceil_div(taps, DilationFilterGradient::kOutputs), op.channels}), op.count(), taps});
}

}  // namespace detshim
