// The gradient of a bilinear or nearest-neighbour resize, channels last. Each pixel of the image gathers from
// the stretch of resized pixels that read it.
#pragma once

#include "replacements/primitives/column_sums.h"
#include "replacements/shared/interpolation.h"

namespace detshim {

enum class ResizeGrid : std::uint8_t { half_pixel, legacy, corners };

template <bool kBilinear>
struct ResizeAxis {
  int size;
  int resized;
  float scale;  // finite and not negative, so that source() never falls
  ResizeGrid grid;

  [[nodiscard]] DETSHIM_HD Between source(int place) const {
    const bool centred = grid == ResizeGrid::half_pixel;
    const float start = static_cast<float>(place) + (centred ? 0.5F : 0);
    const Between at = Between::at(fused(start, scale, centred && kBilinear ? -0.5F : 0));
    if (kBilinear) return {within(at.low, size), within(at.high, size), at.fraction};
    const int pixel = within(grid == ResizeGrid::corners ? at.nearest() : at.low, size);
    return {pixel, pixel, 0};
  }

  [[nodiscard]] DETSHIM_HD float weight(int place, int pixel) const {
    const Between at = source(place);
    return at.low == at.high ? 1 : at.weight(at.high == pixel);
  }

  // The first place whose low or high source is `pixel` or later.
  [[nodiscard]] DETSHIM_HD int first_reaching(int pixel, bool is_high) const {
    const float estimate = (static_cast<float>(pixel) - (is_high && kBilinear ? 1.0F : 0)) / scale;
    return first_place(estimate, resized, [&](int place) { return source(place).pixel(is_high) >= pixel; });
  }
};

// A column is a few channels of one pixel, and a step is a row of the resized image.
// When the image shrinks, a pixel has few terms, and finding them costs more than adding them. A column then
// takes more channels.
template <bool kBilinear, bool kShrinks>
struct ResizeGradient {
  static constexpr std::string_view kName = kBilinear ? (kShrinks ? "bilinear_shrink" : "bilinear_enlarge")
                                                      : (kShrinks ? "nearest_shrink" : "nearest_enlarge");
  static constexpr int kRun = 4;
  static constexpr int kOutputs = (kShrinks ? 4 : 2) * kRun;
  template <class T>
  using Out = T;
  template <class T>
  using Data = std::conditional_t<kBilinear, float, T>;

  int batch;
  ResizeAxis<kBilinear> y;
  ResizeAxis<kBilinear> x;
  int channels;
  const void* data;

  [[nodiscard]] DETSHIM_HD unsigned columns_in_pixel() const { return (channels + kOutputs - 1U) / kOutputs; }

  // A pixel's columns take its runs of channels in turn, so that neighbouring threads read neighbouring
  // memory.
  [[nodiscard]] DETSHIM_HD int channel_of(unsigned column, int i) const {
    return (i / kRun * columns_in_pixel() + column % columns_in_pixel()) * kRun + i % kRun;
  }

  [[nodiscard]] DETSHIM_HD std::int64_t output(unsigned column, int i) const {
    const int channel = channel_of(column, i);
    return channel < channels ? std::int64_t{column / columns_in_pixel()} * channels + channel : kNoId;
  }

  template <class T, class Add>
  DETSHIM_HD void add_terms(unsigned column, const Share& share, const Add& add) const {
    using Values = Pack<Accumulator<Data<T>>, kRun>;
    const unsigned pixel = column / columns_in_pixel();
    const int own_x = pixel % x.size;
    const int own_y = pixel / x.size % y.size;
    const int image = pixel / x.size / y.size;
    const int top = y.first_reaching(own_y, true);
    const int left = x.first_reaching(own_x, true);
    const int right = x.first_reaching(own_x + 1, false);
    const bool packed = channels % kRun == 0 && is_vector_aligned(data);
    share.for_each(y.first_reaching(own_y + 1, false) - top, [&](int step) {
      const float row_weight = y.weight(top + step, own_y);
      for (int place = left; place < right; ++place) {
        const int start = ((image * y.resized + top + step) * x.resized + place) * channels;
        const float weight = times(row_weight, x.weight(place, own_x));
        Values values[kOutputs / kRun] = {};
        DETSHIM_UNROLL
        for (int i = 0; i < kOutputs; ++i) {
          const int channel = channel_of(column, i);
          if (channel >= channels || (packed && i % kRun != 0)) continue;
          if (packed) {
            values[i / kRun] = load_widened<Data<T>, kRun>(data, start + channel);
          } else {
            values[i / kRun].at[i % kRun] = element_at<Data<T>>(data, start + channel);
          }
        }
        for (int i = 0; i < kOutputs; ++i) add(i, weight, values[i / kRun].at[i % kRun]);
      }
    });
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    visit(data, sizeof(Data<T>) * batch * y.resized * x.resized * channels);
  }
};

using BilinearShrink = ResizeGradient<true, true>;
using BilinearEnlarge = ResizeGradient<true, false>;
using NearestShrink = ResizeGradient<false, true>;
using NearestEnlarge = ResizeGradient<false, false>;

}  // namespace detshim
