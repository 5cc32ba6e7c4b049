#include "replacements/ops/crop_and_resize/op.h"

#include <cfloat>

#include "replacements/shared/plans.h"

namespace detshim {
namespace {

Crops read_crops(const Arguments& arguments) {
  const auto size = [&](const char* name) { return arguments.small_count(name); };
  const Crops crops{size("box_count"),
                    size("batch"),
                    {size("height"), size("crop_height")},
                    {size("width"), size("crop_width")},
                    size("channels"),
                    arguments.pointer("boxes"),
                    arguments.pointer("ids"),
                    arguments.pointer("data")};
  small_product({crops.box_count, 4});
  small_product({crops.box_count, crops.y.crop, crops.x.crop, crops.channels});
  small_product({crops.batch, crops.y.size, crops.x.size, crops.channels});
  return crops;
}

}  // namespace

Plan plan_crop_image_grad(const Arguments& arguments) {
  const CropImageRows rows{read_crops(arguments), arguments.flag("nearest")};
  const DType dtype = arguments.dtype("dtype");
  return plan_computed_rows(
      rows, dtype,
      {.dtype = dtype,
       .rows = std::int64_t{rows.box_count} * rows.y.crop * rows.x.crop << rows.corners_log2(),
       .width = rows.channels,
       .segments = std::int64_t{rows.batch} * rows.y.size * rows.x.size,
       .out = arguments.pointer("out")});
}

Plan plan_crop_box_grad(const Arguments& arguments) {
  const CropBoxGradient op{read_crops(arguments), arguments.pointer("image")};
  // Its terms are made of differences, which can cancel.
  return plan_column_sums(op, arguments.dtype("dtype"),
                          {.out = arguments.pointer("out"),
                           .outputs = std::int64_t{op.box_count} * CropBoxGradient::kOutputs,
                           .columns = op.box_count,
                           .steps = small_product({op.y.crop, op.x.crop, op.channels}),
                           .step_terms = 4,
                           .interleaved = false},
                          2 * FLT_EPSILON);
}

}  // namespace detshim
