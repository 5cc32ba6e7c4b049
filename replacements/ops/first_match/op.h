// The index of a median or a k-th value. The original lets every thread that finds the value write its own.
#pragma once

#include "replacements/shared/strided_axes.h"

namespace detshim {

// Values are compared by their bits, so that one kernel serves all types.
struct FirstMatch {
  int bytes;
  std::uint64_t infinity;  // 0 for an integer
  std::int64_t length;
  std::int64_t stride;
  const void* values;
  const void* data;
  std::int64_t* ids;
  // Each walks the slices with its `data` stride.
  StridedAxes value_axes;
  StridedAxes data_axes;
  StridedAxes id_axes;

  // Both zeros read alike, and so do all NaNs.
  [[nodiscard]] DETSHIM_HD std::uint64_t bits_at(const void* array, std::int64_t i) const {
    const std::uint64_t bits = bytes == 1   ? static_cast<const std::uint8_t*>(array)[i]
                               : bytes == 2 ? static_cast<const std::uint16_t*>(array)[i]
                               : bytes == 4 ? static_cast<const std::uint32_t*>(array)[i]
                                            : static_cast<const std::uint64_t*>(array)[i];
    if (infinity == 0) return bits;
    const std::uint64_t magnitude = bits & ~(std::uint64_t{1} << (8 * bytes - 1));
    return magnitude == 0 ? 0 : magnitude > infinity ? infinity + 1 : bits;
  }
};

}  // namespace detshim
