// The gradient of PyTorch's interpolation in one to three dimensions.
#pragma once

#include <algorithm>

#include "replacements/shared/interpolation.h"
#include "replacements/shared/separable.h"

namespace detshim {

// The smooth ones are antialiased.
enum class Filter : std::uint8_t { linear, cubic, smooth };

// Positions are worked out in R, as PyTorch does.
template <Filter kFilter>
struct ResampleAxis : ImageAxis {
  static constexpr std::string_view kName = kFilter == Filter::linear  ? "resample_linear"
                                            : kFilter == Filter::cubic ? "resample_cubic"
                                                                       : "resample_smooth";

  double scale = 1;   // finite and not negative, so that positions never fall
  float shift = 0.5;  // 0 if the corners are aligned
  int smooth_reach = 1;

  // Half the filter's width.
  [[nodiscard]] DETSHIM_HD int reach() const {
    return kFilter == Filter::smooth ? smooth_reach : kFilter == Filter::cubic ? 2 : 1;
  }

  [[nodiscard]] std::int64_t typical_readers() const {
    return std::min<std::int64_t>(resized, 2 * reach() * ceil_div(resized, size));
  }

  template <class R>
  [[nodiscard]] DETSHIM_HD R position(int place) const {
    const R at = fused(static_cast<R>(scale), static_cast<R>(place) + shift,
                       kFilter == Filter::smooth ? R{0} : R{-shift});
    return kFilter == Filter::linear && at < 0 ? 0 : at;
  }

  // A smooth filter widens as the image shrinks.
  template <class R>
  [[nodiscard]] DETSHIM_HD R widening() const {
    return kFilter == Filter::smooth && scale > 1 ? static_cast<R>(scale) : 1;
  }

  // The pixels that a place reads.
  template <class R>
  [[nodiscard]] DETSHIM_HD Span taps(int place) const {
    const R at = position<R>(place);
    if (kFilter != Filter::smooth)
      return {within(floor_of(at) + 1 - reach(), size), within(floor_of(at) + reach(), size)};
    const R half = times(static_cast<R>(reach()), widening<R>());
    return {within(static_cast<int>(at - half + R{0.5}), size),
            within(static_cast<int>(at + half + R{0.5}) - 1, size)};
  }

  // The places that read a pixel.
  template <class R>
  [[nodiscard]] DETSHIM_HD Span readers(int pixel) const {
    const float half = static_cast<float>(reach()) * widening<float>();
    const auto estimate = [&](float offset) {
      return (static_cast<float>(pixel) + shift + offset) / static_cast<float>(scale);
    };
    return {
        first_place(estimate(-half), resized, [&](int place) { return taps<R>(place).last >= pixel; }),
        first_place(estimate(half), resized, [&](int place) { return taps<R>(place).first > pixel; }) - 1};
  }

  // A triangle, or Keys's cubic with the parameter `a`.
  template <class R>
  [[nodiscard]] DETSHIM_HD R filter(R distance, R a) const {
    const R x = distance < 0 ? -distance : distance;
    if (x >= static_cast<R>(reach())) return 0;
    return reach() == 1 ? 1 - x : keys_cubic(x, a);
  }

  template <class R>
  [[nodiscard]] DETSHIM_HD R weight(int place, int pixel) const {
    const R at = position<R>(place);
    R total = 0;
    if constexpr (kFilter == Filter::smooth) {
      const R narrowing = 1 / widening<R>();
      const auto of = [&](int tap) {
        return filter(times(static_cast<R>(tap) - at + R{0.5}, narrowing), R{-0.5});
      };
      const Span read = taps<R>(place);
      for (int tap = read.first; tap <= read.last; ++tap) total += of(tap);
      return total != 0 ? of(pixel) / total : of(pixel);
    } else {
      // Taps beyond an edge read the pixel on it.
      const int first = pixel == 0 ? floor_of(at) + 1 - reach() : pixel;
      const int last = pixel == size - 1 ? floor_of(at) + reach() : pixel;
      DETSHIM_ROLLED
      for (int tap = first; tap <= last; ++tap) total += filter(static_cast<R>(tap) - at, R{-0.75});
      return total;
    }
  }
};

using LinearResample = SeparableGradient<ResampleAxis<Filter::linear>>;
using CubicResample = SeparableGradient<ResampleAxis<Filter::cubic>>;
using SmoothResample = SeparableGradient<ResampleAxis<Filter::smooth>>;

}  // namespace detshim
