// Turns an op's description into a plan. Verification runs the same description on the host, to learn
// how much rounding each output may have.
#pragma once

#include <cfloat>
#include <initializer_list>
#include <limits>
#include <optional>

#include "kernel_db/arguments.h"
#include "replacements/primitives/column_sums.h"
#include "replacements/primitives/plane_sums.h"
#include "replacements/shared/segment_reduce.h"

namespace detshim {

[[noreturn]] inline void decline_sizes() {
  throw Declined("its sizes do not fit together, so their layout may have changed");
}

// Nothing if it passes `most` on the way.
inline std::optional<std::int64_t> product_up_to(std::int64_t most,
                                                 std::initializer_list<std::int64_t> sizes) {
  std::int64_t product = 1;
  for (const std::int64_t size : sizes) {
    if (__builtin_mul_overflow(product, size, &product) || product > most) return std::nullopt;
  }
  return product;
}

// For sizes that an op's kernels count in 32 bits, as the originals do.
inline int small_product(std::initializer_list<std::int64_t> sizes) {
  const auto product = product_up_to(std::numeric_limits<int>::max(), sizes);
  if (!product) throw Declined("one of its arrays has 2^31 elements or more");
  return static_cast<int>(*product);
}

// An argument of the op's own type.
inline double element_of(const Arguments& arguments, std::string_view name) {
  return with_real(arguments.dtype("dtype"), [bits = arguments.bits(name)]<class T>(T value) -> double {
    std::memcpy(static_cast<void*>(&value), &bits, sizeof(value));
    return widen(value);
  });
}

// How far an interpolated term may be from the original's. A weight is only as precise as a position in an
// image whose sides add up to `sides`. The original also rounds weights and terms to its type.
inline double interpolation_error(DType dtype, std::int64_t sides) {
  const double roundings = 16.0 + 4.0 * static_cast<double>(sides);
  if (dtype == DType::f64) return DBL_EPSILON * roundings;
  return FLT_EPSILON * roundings + (dtype == DType::f32 ? 0 : 2 * epsilon_of(dtype));
}

// Calls visit(T{}, copy), with a copy of the description that points at host copies of its inputs.
template <class Op, class Visit>
void on_host(Op op, DType dtype, const Fetch& fetch, const Visit& visit) {
  with_real(dtype, [&]<class T>(T tag) {
    op.template for_each_input<T>(
        [&](const void*& array, std::int64_t bytes) { array = fetch(array, bytes); });
    visit(tag, op);
  });
}

// `dtype` is T. `job` gives the shape and the output.
template <class Op>
Plan plan_computed_rows(const Op& op, DType dtype, ReduceByKey job, double term_error = 0) {
  job.sorted = kHasSortedIds<Op>;
  const auto list_terms = [=](const Fetch& fetch, Loads& loads) {
    on_host(op, dtype, fetch, [&]<class T>(T, const Op& rows) {
      for (std::int64_t row = 0; row < job.rows; ++row) {
        loads.add_row(rows.template id<T>(row), job.width, 1, [&](std::int64_t column) {
          return job.product ? 0 : rows.template load<T, 1>(row, column).at[0];
        });
      }
    });
  };
  return {{{job.dtype, job.out, job.segments * job.width, list_terms, term_error}}, [=](Queue& queue) {
            const ComputedRows rows = ComputedRows::of(op, dtype);
            ReduceByKey whole = job;
            whole.computed = &rows;
            segment_reduce(queue, whole);
          }};
}

template <class Op>
Plan plan_column_sums(const Op& op, DType dtype, const ColumnSums& job, double term_error = 0) {
  const auto list_terms = [=](const Fetch& fetch, Loads& loads) {
    on_host(op, dtype, fetch, [&]<class T>(T, const Op& sums) {
      for (int column = 0; column < job.columns; ++column) {
        sums.template add_terms<T>(column, {}, [&](int i, double a, double b, bool counts = true) {
          if (const std::int64_t output = sums.output(column, i); counts && output != kNoId)
            loads.add(output, a * b);
        });
      }
    });
  };
  return {{{job.dtype, job.out, job.outputs, list_terms, term_error}},
          [=](Queue& queue) { column_sums(queue, job, Op::kName, dtype, &op); }};
}

template <class Op>
Plan plan_plane_sums(const Op& op, const PlaneSums& job, double term_error = 0) {
  const auto list_terms = [=](const Fetch& fetch, Loads& loads) {
    on_host(op, job.dtype, fetch, [&]<class T>(T, const Op& sums) {
      const Cells cells{0, static_cast<unsigned>(job.cells)};
      for (int index = 0; index < job.planes; ++index) {
        const auto plane = sums.plane(index);
        for (int step = 0; step < job.steps; ++step) {
          sums.template spread<T>(sums.template read<T>(plane, step), cells, [&](int cell, double term) {
            if (cells.holds(cell)) loads.add(plane.out + cell * job.cell_stride, term);
          });
        }
      }
    });
  };
  return {{{job.dtype, job.out, job.outputs, list_terms, term_error}},
          [=](Queue& queue) { plane_sums(queue, job, Op::kName, &op); }};
}

}  // namespace detshim
