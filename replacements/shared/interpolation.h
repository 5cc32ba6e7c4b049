// Positions along one axis of an image.
#pragma once

#include "base/arithmetic.h"

namespace detshim {

// The position fits in an int. There is no call to floorf, so that the host code needs no libm.
template <class R>
DETSHIM_HD int floor_of(R position) {
  const int whole = static_cast<int>(position);
  return whole - (position < static_cast<R>(whole) ? 1 : 0);
}

// The nearest pixel of an axis that has `size`.
DETSHIM_HD int within(int pixel, int size) { return pixel < 0 ? 0 : pixel < size ? pixel : size - 1; }

// Keys's cubic with the parameter `a`, at a distance of 0 to 2.
template <class R>
DETSHIM_HD R keys_cubic(R x, R a) {
  return x < 1 ? fused(times(fused(a + 2, x, -a - 3), x), x, R{1})
               : times(fused(fused(x - 5, x, R{8}), x, R{-4}), a);
}

struct Between {
  int low;
  int high;        // low again, if the position is on a pixel
  float fraction;  // the weight of `high`

  DETSHIM_HD static Between at(float position) {
    const int low = floor_of(position);
    return {low, low + (position > static_cast<float>(low) ? 1 : 0), position - static_cast<float>(low)};
  }

  [[nodiscard]] DETSHIM_HD int nearest() const { return fraction < 0.5F ? low : high; }
  [[nodiscard]] DETSHIM_HD int pixel(bool is_high) const { return is_high ? high : low; }
  [[nodiscard]] DETSHIM_HD float weight(bool is_high) const { return is_high ? fraction : 1 - fraction; }
};

// The first of `count` places at which `has_reached` is true, as it is at all later ones. The estimate only
// saves steps.
template <class Test>
DETSHIM_HD int first_place(float estimate, int count, const Test& has_reached) {
  int place = estimate > 0 ? (estimate < static_cast<float>(count) ? static_cast<int>(estimate) : count) : 0;
  while (place > 0 && has_reached(place - 1)) --place;
  while (place < count && !has_reached(place)) ++place;
  return place;
}

}  // namespace detshim
