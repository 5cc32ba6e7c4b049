// Walks three strided arrays of one shape: an output, its data, and the ids or positions that place the data.
#pragma once

#include <cstdint>
#include <vector>

#include "base/arithmetic.h"

namespace detshim {

struct Place {
  std::int64_t out;
  std::int64_t data;
  std::int64_t ids;
};

struct StridedAxis {
  std::int64_t size;
  Place stride;
};

struct StridedAxes {
  static constexpr int kMaxRank = 8;

  int rank;
  StridedAxis axes[kMaxRank];  // the innermost first; they have under 2^31 elements

  // Throws Declined if there are too many.
  static StridedAxes of(const std::vector<StridedAxis>& axes);

  [[nodiscard]] DETSHIM_HD Place place_of(std::int64_t element) const {
    auto rest = static_cast<unsigned>(element);
    if (rank == 1) return {rest * axes[0].stride.out, rest * axes[0].stride.data, rest * axes[0].stride.ids};
    Place place{};
    DETSHIM_ROLLED
    for (int i = 0; i < rank; ++i) {
      const auto size = static_cast<unsigned>(axes[i].size);
      const Place& stride = axes[i].stride;
      unsigned steps = rest;
      if (i + 1 < rank) {
        rest /= size;
        steps -= rest * size;
      }
      place = {place.out + steps * stride.out, place.data + steps * stride.data,
               place.ids + steps * stride.ids};
    }
    return place;
  }
};

// Each throws Declined if a product is beyond any memory.
std::int64_t product_of(std::int64_t a, std::int64_t b);
std::int64_t count_of(const std::vector<StridedAxis>& axes);
// The place of the last element.
Place reach_of(const std::vector<StridedAxis>& axes);
// As few as walk the same elements, in the order of the data's memory.
std::vector<StridedAxis> merged(std::vector<StridedAxis> axes);

}  // namespace detshim
