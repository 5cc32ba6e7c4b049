#include "replacements/ops/sparse_matmul/op.h"

#include <cfloat>

#include "replacements/shared/plans.h"

namespace detshim {

Plan plan_sparse_dense_matmul(const Arguments& arguments) {
  const DType dtype = arguments.dtype("dtype");
  const SparseProductRows rows{arguments.small_count("entries"),
                               arguments.pointer("ids"),
                               arguments.dtype("index"),
                               arguments.pointer("values"),
                               arguments.pointer("dense"),
                               arguments.small_count("dense_rows"),
                               arguments.small_count("dense_columns"),
                               arguments.option("sparse") == "adjoint",
                               arguments.option("dense") == "adjoint",
                               is_complex(dtype)};
  const std::int64_t columns = arguments.count("columns");
  if (columns != (rows.adjoint_dense ? rows.dense_rows : rows.dense_columns))
    throw Declined("its output is not as wide as its dense matrix");
  // The two products in a complex one can cancel.
  const double term_error = dtype == DType::c64    ? 2 * FLT_EPSILON
                            : dtype == DType::c128 ? 2 * DBL_EPSILON
                                                   : 0;
  return plan_computed_rows(rows, part_of(dtype),
                            {.dtype = accumulator_of(part_of(dtype)),
                             .rows = rows.entries,
                             .width = columns * (rows.is_complex ? 2 : 1),
                             .segments = arguments.count("rows"),
                             .out = arguments.pointer("out")},
                            term_error);
}

}  // namespace detshim
