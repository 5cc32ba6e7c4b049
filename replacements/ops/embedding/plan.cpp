#include "replacements/ops/embedding/op.h"

#include "replacements/shared/plans.h"

namespace detshim {

Plan plan_embedding_grad(const Arguments& arguments) {
  const DType dtype = arguments.dtype("dtype");
  const EmbeddingRows rows{arguments.count("rows"),      arguments.small_count("width"),
                           arguments.integer("skipped"), arguments.dtype("index"),
                           arguments.pointer("ids"),     arguments.pointer("sources"),
                           arguments.pointer("counts"),  arguments.pointer("data")};
  // The kernel is not told the table's height.
  Plan plan = plan_computed_rows(rows, dtype,
                                 {.dtype = accumulator_of(dtype),
                                  .rows = rows.rows,
                                  .width = rows.width,
                                  .segments = kMaxKeys,
                                  .out = arguments.pointer("out")});
  plan.footprints[0].is_open_ended = true;
  return plan;
}

}  // namespace detshim
