// The filter gradient of a depthwise convolution. The filter is [y][x][channel][multiplier] in both layouts.
#pragma once

#include "replacements/primitives/column_sums.h"
#include "replacements/shared/interpolation.h"
#include "replacements/shared/sliding_window.h"

namespace detshim {

// Keeps the compiler from moving a load down to the branch that uses it.
template <class A, int N>
DETSHIM_HD void load_by_now([[maybe_unused]] Pack<A, N>& values) {
#ifdef __CUDA_ARCH__
  for (A& value : values.at) {
    if constexpr (sizeof(A) == sizeof(float))
      asm volatile("" : "+f"(value));
    else
      asm volatile("" : "+d"(value));
  }
#endif
}

// A column is a square of taps in a few neighbouring filters, and a step is a stretch of windows, one below
// the other.
template <int kFilters>
struct DepthwiseGradient : Windows {
  static constexpr std::string_view kName = "depthwise";
  static constexpr int kSide = 3;
  static constexpr int kWindows = 2;  // that are taken at once
  static constexpr int kStretch = 2 * kWindows;
  static constexpr int kRun = kFilters;
  static constexpr int kOutputs = kSide * kSide * kFilters;
  template <class T>
  using Out = T;

  int channels;
  int multiplier;
  bool channels_first;
  const void* image;
  const void* data;

  [[nodiscard]] DETSHIM_HD unsigned filters() const { return channels * multiplier; }
  [[nodiscard]] DETSHIM_HD unsigned groups() const { return (filters() + kFilters - 1) / kFilters; }
  [[nodiscard]] DETSHIM_HD unsigned squares_across() const { return (x.taps + kSide - 1U) / kSide; }
  [[nodiscard]] DETSHIM_HD unsigned steps_down() const { return (y.windows + kStretch - 1U) / kStretch; }
  [[nodiscard]] DETSHIM_HD unsigned steps() const { return batch * steps_down() * x.windows; }

  struct Square {
    int top;
    int left;
    unsigned filter;
  };
  [[nodiscard]] DETSHIM_HD Square square(unsigned column) const {
    return {static_cast<int>(column / groups() / squares_across() * kSide),
            static_cast<int>(column / groups() % squares_across() * kSide), column % groups() * kFilters};
  }

  [[nodiscard]] DETSHIM_HD std::int64_t output(unsigned column, int i) const {
    const Square own = square(column);
    const int down = own.top + i / kFilters / kSide;
    const int across = own.left + i / kFilters % kSide;
    const unsigned filter = own.filter + i % kFilters;
    return down < y.taps && across < x.taps && filter < filters()
               ? (down * x.taps + across) * filters() + filter
               : kNoId;
  }

  // The column's channels of the image or of the gradient.
  template <class T, bool kPacked>
  struct Planes {
    const void* array;
    int starts[kFilters];
    int pixel_pitch;
    int image_pitch;

    [[nodiscard]] DETSHIM_HD Pack<Accumulator<T>, kFilters> at(int offset) const {
      Pack<Accumulator<T>, kFilters> values;
      if constexpr (kPacked) {
        values = load_widened<T, kFilters>(array, starts[0] + offset);
      } else {
        for (int i = 0; i < kFilters; ++i) values.at[i] = element_at<T>(array, starts[i] + offset);
      }
      return values;
    }
  };

  // `repeats` neighbouring filters share a channel. Filters beyond the last read the last one's.
  template <class T, bool kPacked>
  [[nodiscard]] DETSHIM_HD Planes<T, kPacked> planes(const void* array, unsigned filter, int repeats,
                                                     int pixels) const {
    const int depth = filters() / repeats;
    Planes<T, kPacked> found{array, {}, channels_first ? 1 : depth, depth * pixels};
    for (int i = 0; i < kFilters; ++i)
      found.starts[i] =
          (filter + i < filters() ? filter + i : filters() - 1) / repeats * (channels_first ? pixels : 1);
    return found;
  }

  // The terms of kWindows windows from `start` down. Each sum gets its terms in one order in every variant:
  // with kOverlaps, neighbouring windows share their rows.
  template <bool kOverlaps, class From, class Add>
  DETSHIM_HD void add_windows(const Square& own, const Window& start, const From& pixels,
                              const From& gradients, const Add& add) const {
    using Values = decltype(pixels.at(0));
    constexpr int kPitch = kOverlaps ? 1 : kSide;
    constexpr int kRows = (kWindows - 1) * kPitch + kSide;
    // Loads that would fall outside are moved inside, because conditional ones are not in flight together.
    Values upstream[kWindows];
    for (int w = 0; w < kWindows; ++w) {
      const int row = within(start.y + w, y.windows);
      upstream[w] = gradients.at(start.image * gradients.image_pitch +
                                 (row * x.windows + start.x) * gradients.pixel_pitch);
    }
    const auto row_of = [&](int i) {
      return kOverlaps ? start.y - y.padding + own.top + i
                       : y.pixel(start.y + i / kSide, own.top + i % kSide);
    };
    Values read[kRows][kSide];
    DETSHIM_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const int line =
          start.image * pixels.image_pitch + within(row_of(i), y.size) * x.size * pixels.pixel_pitch;
      for (int tap_x = 0; tap_x < kSide; ++tap_x)
        read[i][tap_x] =
            pixels.at(line + within(x.pixel(start.x, own.left + tap_x), x.size) * pixels.pixel_pitch);
    }
    for (Values& values : upstream) load_by_now(values);
    for (auto& row : read)
      for (Values& values : row) load_by_now(values);
    DETSHIM_UNROLL
    for (int w = 0; w < kWindows; ++w) {
      DETSHIM_UNROLL
      for (int tap = 0; tap < kSide * kSide; ++tap) {
        const int i = w * kPitch + tap / kSide;
        const bool is_across = x.holds(x.pixel(start.x, own.left + tap % kSide));
        const bool is_down = y.holds(row_of(i));
        const bool counts = is_across & is_down & (start.y + w < y.windows);  // && would branch
        for (int f = 0; f < kFilters; ++f)
          add(tap * kFilters + f, upstream[w].at[f], read[i][tap % kSide].at[f], counts);
      }
    }
  }

  template <class T, bool kPacked, bool kOverlaps, class Add>
  DETSHIM_HD void add_steps(unsigned column, const Share& share, const Add& add) const {
    const Square own = square(column);
    const auto pixels = planes<T, kPacked>(image, own.filter, multiplier, y.size * x.size);
    const auto gradients = planes<T, kPacked>(data, own.filter, 1, y.windows * x.windows);
    share.for_each(steps(), [&](unsigned step) {
      const int top = step / x.windows % steps_down() * kStretch;
      Window start{static_cast<int>(step / x.windows / steps_down()), top,
                   static_cast<int>(step % x.windows)};
      DETSHIM_ROLLED
      for (; start.y < top + kStretch && start.y < y.windows; start.y += kWindows)
        add_windows<kOverlaps>(own, start, pixels, gradients, add);
    });
  }

  template <class T, class Add>
  DETSHIM_HD void add_terms(unsigned column, const Share& share, const Add& add) const {
    const bool packed = !channels_first && multiplier == 1 && channels % kFilters == 0 &&
                        is_vector_aligned(image) && is_vector_aligned(data);
    if (y.stride == 1)
      return packed ? add_steps<T, true, true>(column, share, add)
                    : add_steps<T, false, true>(column, share, add);
    return packed ? add_steps<T, true, false>(column, share, add)
                  : add_steps<T, false, false>(column, share, add);
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    visit(image, sizeof(T) * batch * y.size * x.size * channels);
    visit(data, sizeof(T) * count() * filters());
  }
};

// As many filters as a thread has registers for.
using NarrowDepthwise = DepthwiseGradient<4>;
using DoubleDepthwise = DepthwiseGradient<2>;

}  // namespace detshim
