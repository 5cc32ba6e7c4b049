#include "replacements/shared/strided_axes.h"

#include <algorithm>

#include "replacements/shared/plans.h"

namespace detshim {

StridedAxes StridedAxes::of(const std::vector<StridedAxis>& axes) {
  if (std::ssize(axes) > kMaxRank) throw Declined("its tensors have more than 8 axes that cannot be merged");
  small_product({count_of(axes)});
  StridedAxes all{static_cast<int>(axes.size()), {}};
  std::ranges::copy(axes, all.axes);
  return all;
}

std::int64_t product_of(std::int64_t a, std::int64_t b) {
  constexpr std::int64_t kBeyondAnyMemory = std::int64_t{1} << 48;
  const auto product = product_up_to(kBeyondAnyMemory, {a, b});
  if (!product) decline_sizes();
  return *product;
}

std::int64_t count_of(const std::vector<StridedAxis>& axes) {
  std::int64_t count = 1;
  for (const StridedAxis& axis : axes) count = product_of(count, axis.size);
  return count;
}

Place reach_of(const std::vector<StridedAxis>& axes) {
  Place reach{};
  for (const auto& [size, stride] : axes) {
    for (const auto of : {&Place::out, &Place::data, &Place::ids})
      reach.*of += product_of(size - 1, stride.*of);
  }
  return reach;
}

std::vector<StridedAxis> merged(std::vector<StridedAxis> axes) {
  std::ranges::stable_sort(axes, {}, [](const StridedAxis& axis) { return axis.stride.data; });
  std::vector<StridedAxis> fewer;
  for (const auto& [size, stride] : axes) {
    if (size == 1) continue;
    const auto follows = [&](std::int64_t Place::* of) {
      return stride.*of == product_of(fewer.back().size, fewer.back().stride.*of);
    };
    if (!fewer.empty() && follows(&Place::out) && follows(&Place::data) && follows(&Place::ids)) {
      fewer.back().size *= size;
    } else {
      fewer.push_back({size, stride});
    }
  }
  return fewer;
}

}  // namespace detshim
