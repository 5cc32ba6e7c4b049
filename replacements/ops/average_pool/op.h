// The gradients of PyTorch's average pooling.
#pragma once

#include "replacements/shared/separable.h"

namespace detshim {

// A launch may take only `resized` of the windows, from `first_window` on.
struct PooledAxis : ImageAxis {
  static constexpr std::string_view kName = "average_pool";

  int first_window = 0;
  int adaptive_windows = 0;  // if not 0, so many windows share out the axis, and the rest is not used
  int length = 1;
  int step = 1;
  int padding = 0;
  bool counts_padding = false;
  int divisor = 0;  // if not 0, it stands for a window's length

  // floor(count * to / from), and the same rounded up.
  DETSHIM_HD static int scaled(unsigned count, unsigned from, unsigned to, unsigned rounding = 0) {
    return static_cast<int>((std::uint64_t{count} * to + rounding) / from);
  }
  DETSHIM_HD static Span overlapping(int index, int from, int to) {
    return {scaled(index, from, to), scaled(index + 1, from, to, from - 1) - 1};
  }

  template <class R>
  [[nodiscard]] DETSHIM_HD Span readers(int pixel) const {
    const int at = pixel + padding;
    const Span all = adaptive_windows ? overlapping(pixel, size, adaptive_windows)
                                      : Span{at < length ? 0 : (at - length) / step + 1, at / step};
    return {all.first > first_window ? all.first - first_window : 0,
            all.last - first_window < resized ? all.last - first_window : resized - 1};
  }

  template <class R>
  [[nodiscard]] DETSHIM_HD R weight(int place, int /*pixel*/) const {
    const int window = first_window + place;
    if (adaptive_windows) return 1 / static_cast<R>(overlapping(window, adaptive_windows, size).count());
    const int margin = counts_padding ? padding : 0;
    const int start = window * step - padding;
    const int pixels = (start + length < size + margin ? start + length : size + margin) -
                       (start > -margin ? start : -margin);
    return 1 / static_cast<R>(divisor ? divisor : pixels);
  }

  [[nodiscard]] std::int64_t typical_readers() const {
    return adaptive_windows ? ceil_div(adaptive_windows, size) + 1 : ceil_div(length, step);
  }
};

using AveragePoolGradient = SeparableGradient<PooledAxis>;

}  // namespace detshim
