// The row reductions inside softmax cross-entropy, which TensorFlow leaves to Eigen.
#include "replacements/ops/cross_entropy/op.h"

#include <limits>

#include "kernel_db/arguments.h"
#include "replacements/primitives/row_reduce.h"
#include "runtime/plan.h"
#include "runtime/queue.h"

namespace detshim {
namespace {

// Eigen clears the output in a kernel of its own, unless the reduction is a single block.
bool clears_output(const Arguments& arguments) { return arguments.shape().grid == std::array{1U, 1U, 1U}; }

Plan reduce_rows(const Arguments& arguments, RowOp op) {
  const RowReduce job{.dtype = arguments.dtype("dtype"),
                      .op = op,
                      .overwrite = clears_output(arguments),
                      .rows = arguments.count("rows"),
                      .length = arguments.count("columns"),
                      .data = arguments.pointer("data"),
                      .out = arguments.pointer("out")};
  return {{{job.dtype, job.out, job.rows,
            StoredTerms{job.dtype, 1, job.rows, op == RowOp::max ? 0 : job.length,
                        op == RowOp::sum ? job.data : nullptr}}},
          [job](Queue& queue) { row_reduce(queue, job); }};
}

}  // namespace

Plan plan_row_sum(const Arguments& arguments) {
  return reduce_rows(arguments, arguments.option("map") == "exp" ? RowOp::sum_exp : RowOp::sum);
}

Plan plan_row_max(const Arguments& arguments) { return reduce_rows(arguments, RowOp::max); }

Plan plan_sparse_cross_entropy_loss(const Arguments& arguments) {
  constexpr int kThreads = 128;
  const std::int64_t rows = arguments.count("rows");
  const std::int64_t classes = arguments.count("columns");
  if (std::max(rows, classes) > std::numeric_limits<int>::max())
    throw Declined("it has over 2^31 rows or classes");
  const Keys labels{arguments.pointer("labels"),
                    arguments.dtype("index") == DType::i32 ? Keys::Form::int32 : Keys::Form::int64, 0,
                    static_cast<std::uint32_t>(classes)};
  const DType dtype = arguments.dtype("dtype");
  const SparseLossParams params{static_cast<int>(rows),       labels,
                                clears_output(arguments),     arguments.pointer("logits"),
                                arguments.pointer("sum_exp"), arguments.pointer("out")};
  return {{{dtype, params.out, rows, StoredTerms{dtype, 1, rows}}}, [dtype, params](Queue& queue) {
            if (params.rows > 0)
              queue.launch({"sparse_loss", name_of(dtype)}, ceil_div(params.rows, kThreads), kThreads,
                           params);
          }};
}

}  // namespace detshim
