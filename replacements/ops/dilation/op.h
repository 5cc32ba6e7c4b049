// The gradients of greyscale dilation, channels last. A window's gradient goes to the first tap at which
// image plus filter is greatest.
#pragma once

#include <cfloat>

#include "replacements/primitives/column_sums.h"
#include "replacements/shared/sliding_window.h"

namespace detshim {

struct Dilation : Windows {
  template <class T>
  using Out = T;

  int channels;
  const void* image;
  const void* filter;
  const void* data;

  // If nothing exceeds the type's lowest value, the original picks the first tap and the first pixel inside.
  struct Winner {
    int tap;
    int y;
    int x;
  };

  template <class T>
  DETSHIM_HD static Accumulator<T> lowest() {
    if constexpr (std::is_same_v<T, f16>)
      return -65504;
    else if constexpr (std::is_same_v<T, bf16>)
      return -0x1.fep127F;
    else if constexpr (std::is_same_v<T, f32>)
      return -FLT_MAX;
    else
      return -DBL_MAX;
  }

  [[nodiscard]] DETSHIM_HD int place(int in_image, int row, int column, int channel) const {
    return ((in_image * y.size + row) * x.size + column) * channels + channel;
  }

  template <class T>
  [[nodiscard]] DETSHIM_HD Winner winner(const Window& window, int channel) const {
    const int top = y.pixel(window.y, 0);
    const int left = x.pixel(window.x, 0);
    Winner best{0, top < 0 ? 0 : top, left < 0 ? 0 : left};
    Accumulator<T> greatest = lowest<T>();
    for (int down = 0; down < y.taps; ++down) {
      for (int across = 0; across < x.taps; ++across) {
        const Winner at{down * x.taps + across, y.pixel(window.y, down), x.pixel(window.x, across)};
        if (!y.holds(at.y) || !x.holds(at.x)) continue;
        // Rounded to T as in the forward pass, because that decides ties.
        const auto value =
            widen(static_cast<T>(element_at<T>(image, place(window.image, at.y, at.x, channel)) +
                                 element_at<T>(filter, at.tap * channels + channel)));
        if (value > greatest) {
          greatest = value;
          best = at;
        }
      }
    }
    return best;
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    const std::int64_t pixel_bytes = sizeof(T) * channels;
    visit(image, pixel_bytes * batch * y.size * x.size);
    visit(filter, pixel_bytes * y.taps * x.taps);
    visit(data, pixel_bytes * count());
  }
};

// A row is one value of the incoming gradient.
struct DilationInputRows : Dilation {
  static constexpr std::string_view kName = "dilation_input";

  template <class T>
  [[nodiscard]] DETSHIM_HD std::int64_t id(std::int64_t row) const {
    const Window window = at(static_cast<unsigned>(row) / channels);
    const int channel = static_cast<unsigned>(row) % channels;
    const Winner best = winner<T>(window, channel);
    return y.holds(best.y) && x.holds(best.x) ? place(window.image, best.y, best.x, channel) : kNoId;
  }

  template <class T, int N>
  [[nodiscard]] DETSHIM_HD Pack<Accumulator<T>, N> load(std::int64_t row, std::int64_t) const {
    return {{element_at<T>(data, row)}};
  }

  [[nodiscard]] static bool is_aligned() { return false; }
};

// A column is a stretch of one channel's taps, and a step is a window.
struct DilationFilterGradient : Dilation {
  static constexpr std::string_view kName = "dilation_filter";
  static constexpr int kRun = 1;
  static constexpr int kOutputs = 16;

  [[nodiscard]] DETSHIM_HD std::int64_t output(unsigned column, int i) const {
    const int tap = column / channels * kOutputs + i;
    return tap < y.taps * x.taps ? tap * channels + column % channels : kNoId;
  }

  template <class T, class Add>
  DETSHIM_HD void add_terms(unsigned column, const Share& share, const Add& add) const {
    const int channel = column % channels;
    const int first_tap = column / channels * kOutputs;
    share.for_each(count(), [&](unsigned step) {
      const int tap = winner<T>(at(step), channel).tap;
      const auto upstream = element_at<T>(data, step * channels + channel);
      // A loop over constant indices keeps the sums in registers.
      for (int i = 0; i < kOutputs; ++i) {
        if (tap == first_tap + i) add(i, 1, upstream);
      }
    });
  }
};

}  // namespace detshim
