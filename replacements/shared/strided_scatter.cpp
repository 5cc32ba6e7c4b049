#include "replacements/shared/strided_scatter.h"

#include <algorithm>

#include "replacements/shared/plans.h"
#include "replacements/shared/strided_rows.h"

namespace detshim {
namespace {

// Takes out the innermost axis if it makes whole rows of the output. Returns their width.
std::int64_t take_width(std::vector<StridedAxis>& axes, std::int64_t segment_stride) {
  if (axes.empty()) return 1;
  const auto [width, stride] = axes[0];
  const auto starts_a_row = [width](const StridedAxis& axis) { return axis.stride.out % width == 0; };
  if (stride.out != 1 || stride.data != 1 || stride.ids != 0 || segment_stride % width != 0 ||
      !std::all_of(axes.begin() + 1, axes.end(), starts_a_row))
    return 1;
  axes.erase(axes.begin());
  return width;
}

// Changing a number here changes results: see CHANGELOG.md.
bool suits_planes(std::int64_t planes, std::int64_t steps, std::int64_t segments) {
  const bool is_sparse = segments > 64 * steps && segments > 4096;
  return !is_sparse && segments < 1 << 30 && (planes >= 32 || planes * segments > 1 << 22);
}

// Whether the rows and their ids are two plain arrays, as for an index_add along the first axis.
bool lies_plainly(const StridedScatter& scatter, const std::vector<StridedAxis>& rows, std::int64_t width) {
  return rows.size() == 1 && rows[0].stride.out == 0 && rows[0].stride.data == width &&
         rows[0].stride.ids == 1 && scatter.segment_stride == width && scatter.segments <= kMaxKeys &&
         scatter.factor == 1 && !scatter.skipped && !scatter.wraps && size_of(scatter.index) >= 4;
}

}  // namespace

Plan plan_strided_scatter(DType dtype, const StridedScatter& scatter) {
  if (count_of(scatter.axes) == 0) return nothing_to_do();
  if (scatter.segments == 0) throw Declined("all its indices are out of range");
  std::vector<StridedAxis> axes = merged(scatter.axes);
  const std::int64_t segment_stride = scatter.segments > 1 ? scatter.segment_stride : 0;
  const Place reach = reach_of(axes);
  const StridedTerms terms{
      static_cast<std::uint64_t>(scatter.segments),
      scatter.factor,
      scatter.data,
      scatter.ids,
      scatter.index,
      scatter.skipped.has_value(),
      scatter.wraps,
      scatter.skipped.value_or(0),
      {reach.out + product_of(scatter.segments - 1, segment_stride) + 1, reach.data + 1, reach.ids + 1}};
  const std::int64_t width = take_width(axes, segment_stride);

  std::vector<StridedAxis> planes;
  std::vector<StridedAxis> steps;
  for (const StridedAxis& axis : axes) (axis.stride.out == 0 ? steps : planes).push_back(axis);
  if (width == 1 && !scatter.product && suits_planes(count_of(planes), count_of(steps), scatter.segments)) {
    return plan_plane_sums(StridedPlanes{terms, StridedAxes::of(planes), StridedAxes::of(steps)},
                           {.dtype = dtype,
                            .out = scatter.out,
                            .outputs = terms.lengths.out,
                            .planes = small_product({count_of(planes)}),
                            .cells = static_cast<int>(scatter.segments),
                            .cell_stride = segment_stride,
                            .steps = small_product({count_of(steps)}),
                            .interleaved = !axes.empty() && axes[0].stride.out != 0,
                            .is_local = scatter.is_local});
  }

  const bool is_plain = lies_plainly(scatter, axes, width);
  bool aligned = is_vector_aligned(scatter.data);
  for (StridedAxis& axis : axes) {
    axis.stride.out /= width;
    aligned = aligned && axis.stride.data * size_of(dtype) % kVectorBytes == 0;
  }
  return plan_computed_rows(StridedRows{terms, StridedAxes::of(axes), segment_stride / width, aligned}, dtype,
                            {.dtype = dtype,
                             .product = scatter.product,
                             .rows = count_of(axes),
                             .width = width,
                             .segments = terms.lengths.out / width,
                             .ids = is_plain ? scatter.ids : nullptr,
                             .index = scatter.index,
                             .data = is_plain ? scatter.data : nullptr,
                             .out = scatter.out});
}

}  // namespace detshim
