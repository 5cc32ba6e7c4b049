// Ops that apply stored rows at stored indices: scatter, scatter_nd, bincount and max pooling's gradient.
#include "replacements/ops/scatter/ordered.h"
#include "replacements/shared/assignment.h"
#include "replacements/shared/plans.h"

namespace detshim {
namespace {

IndexedRows read_rows(const Arguments& arguments, std::int64_t rows, std::int64_t width) {
  return {.rows = rows,
          .width = width,
          .data = arguments.pointer("data"),
          .indices = arguments.pointer("ids"),
          .index = arguments.dtype("index")};
}

Plan plan_sum(const Arguments& arguments, IndexedRows rows, std::int64_t segments) {
  // A complex sum is two real sums.
  if (is_complex(arguments.dtype("dtype"))) rows.width *= 2;
  const DType dtype = part_of(arguments.dtype("dtype"));
  if (!is_real(dtype)) throw Declined("integers can only be assigned");
  ReduceByKey job{.dtype = dtype,
                  .rows = rows.rows,
                  .width = rows.width,
                  .segments = segments,
                  .sorted = false,
                  .out = arguments.pointer("out")};
  if (rows.rank > 1 || rows.group_rows != 0 || rows.negated || !rows.data)
    return plan_computed_rows(rows, dtype, job);
  job.ids = rows.indices;
  job.index = rows.index;
  job.data = rows.data;
  return plan_segment_reduce(job);
}

Plan plan_assigned(const Arguments& arguments, const IndexedRows& rows, std::int64_t segments) {
  std::vector<IndexAxis> indices(rows.rank);
  std::int64_t stride = rows.width;
  for (int axis = rows.rank - 1; axis >= 0; --axis) {
    const auto size = rows.rank == 1 ? segments : static_cast<std::int64_t>(rows.shape[axis]);
    indices[axis] = {static_cast<const std::byte*>(rows.indices) + std::ptrdiff_t{axis} * size_of(rows.index),
                     size, stride};
    stride = product_of(stride, size);
  }
  return plan_assignment({arguments.dtype("dtype"),
                          arguments.pointer("out"),
                          rows.data,
                          {{rows.width, {1, 1, 0}}, {rows.rows, {0, rows.width, rows.rank}}},
                          std::move(indices),
                          rows.index,
                          StrayIndex::is_skipped});
}

Plan plan_update(const Arguments& arguments, IndexedRows rows, std::int64_t segments) {
  const std::string_view op = arguments.option("op");
  rows.negated = op == "sub";
  if (op == "add" || op == "sub") return plan_sum(arguments, rows, segments);
  if (op == "assign") return plan_assigned(arguments, rows, segments);

  const Update update = op == "mul" ? Update::multiply : Update::divide;
  const OrderedScatter job{arguments.dtype("dtype"), update, rows, segments, arguments.pointer("out")};
  if (!is_real(job.dtype)) throw Declined("only real numbers can be multiplied and divided");
  const auto list_terms = [rows](const Fetch& fetch, Loads& loads) {
    IndexedRows copy = rows;
    copy.indices = fetch(rows.indices, rows.rows * rows.rank * size_of(rows.index));
    for (std::int64_t row = 0; row < rows.rows; ++row) {
      loads.add_row(copy.id(row), rows.width, 1, [](std::int64_t) { return 0.0; });
    }
  };
  return {{{job.dtype, job.out, segments * rows.width, list_terms}},
          [job](Queue& queue) { ordered_scatter(queue, job); }};
}

}  // namespace

Plan plan_scatter(const Arguments& arguments) {
  const std::int64_t rows = arguments.count("rows");
  if (rows == 0) return nothing_to_do();
  if (arguments.count("elements") % rows != 0)
    throw Declined("its element count is not a multiple of its rows");
  return plan_update(arguments, read_rows(arguments, rows, arguments.count("elements") / rows),
                     arguments.count("segments"));
}

Plan plan_scatter_nd(const Arguments& arguments) {
  static_assert(ArgumentSpec::kMaxIntegers <= IndexedRows::kMaxRank);
  IndexedRows rows = read_rows(arguments, arguments.count("rows"), arguments.count("width"));
  const auto shape = arguments.counts("shape");
  const auto strides = arguments.counts("strides");
  rows.rank = static_cast<int>(shape.size());
  std::int64_t segments = 1;
  for (int axis = rows.rank - 1; axis >= 0; --axis) {
    if (strides.size() != shape.size() || strides[axis] != segments ||
        __builtin_mul_overflow(segments, shape[axis], &segments)) {
      throw Declined("its strides are not those of a row-major array of its shape");
    }
    rows.shape[axis] = shape[axis];
  }
  return plan_update(arguments, rows, segments);
}

Plan plan_bincount(const Arguments& arguments) {
  const int groups = arguments.small_count("rows");
  const int columns = arguments.small_count("columns");
  IndexedRows rows = read_rows(arguments, small_product({groups, columns}), 1);
  if (arguments.count("weights") == 0) rows.data = nullptr;
  rows.group_rows = columns;
  rows.group_outputs = arguments.count("bins");
  rows.shape[0] = rows.group_outputs;
  return plan_sum(arguments, rows, small_product({groups, rows.group_outputs}));
}

Plan plan_max_pool_argmax_grad(const Arguments& arguments) {
  IndexedRows rows = read_rows(arguments, arguments.small_count("elements"), 1);
  const int image_elements = arguments.small_count("image_elements");
  const int image_outputs = arguments.small_count("image_outputs");
  if (rows.rows == 0) return nothing_to_do();
  if (image_elements == 0 || rows.rows % image_elements != 0)
    throw Declined("its element count is not a whole number of images");
  const std::int64_t outputs = rows.rows / image_elements * image_outputs;
  if (arguments.has("outputs") && arguments.count("outputs") != outputs)
    throw Declined("its output size is not that of its images");
  if (!arguments.flag("ids_include_batch")) {
    rows.group_rows = image_elements;
    rows.group_outputs = image_outputs;
  }
  return plan_sum(arguments, rows, outputs);
}

}  // namespace detshim
