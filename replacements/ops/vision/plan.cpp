#include "replacements/ops/vision/op.h"

#include <algorithm>

#include "replacements/shared/plans.h"

namespace detshim {
namespace {

ImagePlanes read_planes(const Arguments& arguments) {
  return {arguments.small_count("channels"), arguments.small_count("height"), arguments.small_count("width")};
}

// `whole` is a multiple of `part`, which is not 0.
int times_in(std::int64_t whole, std::int64_t part) {
  if (part == 0 || whole % part != 0) decline_sizes();
  return small_product({whole / part});
}

Regions read_regions(const Arguments& arguments) {
  const auto size = [&](const char* name) { return arguments.small_count(name); };
  const int count =
      times_in(size("elements"), small_product({size("channels"), size("data_height"), size("data_width")}));
  small_product({count, 5});
  return {read_planes(arguments),
          count,
          size("data_height"),
          size("data_width"),
          ceil_log2(std::int64_t{size("data_height")} * size("data_width")),
          {size("region_stride"), size("channel_stride"), size("row_stride"), size("column_stride")},
          arguments.pointer("regions"),
          arguments.pointer("data")};
}

template <class Op>
Plan plan_planes(const Arguments& arguments, const Op& op, int outputs, int steps, std::int64_t step_terms) {
  const DType dtype = arguments.dtype("dtype");
  const int cells = small_product({op.height, op.width});
  small_product({op.height + std::int64_t{2}, op.width});
  return plan_plane_sums(op,
                         {.dtype = dtype,
                          .out = arguments.pointer("out"),
                          .outputs = outputs,
                          .planes = times_in(outputs, cells),
                          .cells = cells,
                          .steps = steps,
                          .step_terms = step_terms,
                          .is_local = true},
                         interpolation_error(dtype, std::int64_t{op.height} + op.width));
}

template <class Op>
Plan plan_regions(const Arguments& arguments, const Op& op, std::int64_t step_terms) {
  return plan_planes(arguments, op, arguments.small_count("outputs"),
                     small_product({op.count, std::int64_t{1} << op.steps_log2}), step_terms);
}

}  // namespace

Plan plan_roi_align_grad(const Arguments& arguments) {
  const std::int64_t ratio = std::max<std::int64_t>(arguments.integer("ratio"), 0);
  if (ratio > 1024) throw Declined("it has over 1024 samples along the side of a bin");
  const RoiAlignGradient op{read_regions(arguments), element_of(arguments, "scale"), static_cast<int>(ratio),
                            arguments.flag("aligned")};
  // Samples that follow the bin's size are over half a pixel apart, and a pixel on an edge draws from three
  // pixels.
  return plan_regions(arguments, op, ratio > 0 ? ratio * ratio : 49);
}

Plan plan_roi_pool_grad(const Arguments& arguments) {
  return plan_regions(arguments, RoiPoolGradient{read_regions(arguments), arguments.pointer("ids")}, 1);
}

Plan plan_deformable_input_grad(const Arguments& arguments) {
  const auto size = [&](const char* name) { return arguments.small_count(name); };
  const DeformableInputGradient op{read_planes(arguments),
                                   size("batch"),
                                   {size("height"), size("filter_height"), size("data_height"),
                                    size("stride_y"), size("rate_y"), size("pad_y")},
                                   {size("width"), size("filter_width"), size("data_width"), size("stride_x"),
                                    size("rate_x"), size("pad_x")},
                                   size("groups"),
                                   arguments.pointer("offsets"),
                                   arguments.flag("has_mask") ? arguments.pointer("mask") : nullptr,
                                   arguments.pointer("data")};
  const int steps = small_product({op.y.taps, op.x.taps, op.y.windows, op.x.windows});
  const int planes = small_product({op.batch, op.channels});
  small_product({planes, op.y.taps, op.x.taps});
  if (times_in(op.channels, op.groups) == 0 || times_in(arguments.count("elements"), planes) != steps)
    decline_sizes();
  return plan_planes(arguments, op, small_product({planes, op.height, op.width}), steps, 1);
}

}  // namespace detshim
