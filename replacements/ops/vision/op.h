// The input gradients of torchvision's ops. A plane is one channel of one image. Positions are rounded step
// for step as the forward pass rounds them, in the op's own type.
#pragma once

#include "replacements/primitives/plane_sums.h"
#include "replacements/shared/interpolation.h"
#include "replacements/shared/sliding_window.h"

namespace detshim {

// a * b + c. Only floats and doubles are fused.
template <class T, class R>
DETSHIM_HD R multiply_add(R a, R b, R c) {
  return sizeof(T) == sizeof(R) ? fused(a, b, c) : rounded_to<T>(rounded_to<T>(times(a, b)) + c);
}

// Between the pixels `low` and `low + 1`.
template <class R>
struct Linear {
  int low;
  R fraction;

  DETSHIM_HD static Linear at(R position) {
    return {floor_of(position), position - static_cast<R>(floor_of(position))};
  }
};

template <class R, class Add>
DETSHIM_HD void spread_bilinear(Linear<R> y, Linear<R> x, int height, int width, R value, const Add& add) {
  DETSHIM_UNROLL
  for (int corner = 0; corner < 4; ++corner) {
    const int row = y.low + corner / 2;
    const int column = x.low + corner % 2;
    const R weight =
        times(corner / 2 ? y.fraction : 1 - y.fraction, corner % 2 ? x.fraction : 1 - x.fraction);
    const bool is_inside = row >= 0 && row < height && column >= 0 && column < width;
    add(is_inside ? row * width + column : -1, times(weight, value));
  }
}

struct ImagePlanes {
  int channels;
  int height;
  int width;

  struct Plane {
    std::int64_t out;
    int image;
    int channel;
  };

  [[nodiscard]] DETSHIM_HD Plane plane(unsigned index) const {
    return {std::int64_t{index} * height * width, static_cast<int>(index / channels),
            static_cast<int>(index % channels)};
  }
};

// A step is one bin of one region, whichever image that is in. Each region has a power of two of steps, so
// that a warp passes over another image's at once.
struct Regions : ImagePlanes {
  int count;
  int rows;
  int columns;
  int steps_log2;
  int strides[4];       // of the data: region, channel, row, column
  const void* regions;  // [region][image, left, top, right, bottom]
  const void* data;

  struct Bin {
    int region;  // negative if it is in another image
    int channel;
    int row;
    int column;
  };

  template <class T>
  [[nodiscard]] DETSHIM_HD Bin read(const Plane& plane, unsigned step) const {
    const int region = static_cast<int>(step >> steps_log2);
    const unsigned bin = step - (region << steps_log2);
    if (static_cast<int>(element_at<T>(regions, 5 * region)) != plane.image ||
        static_cast<int>(bin) >= rows * columns)
      return {-1, 0, 0, 0};
    return {region, plane.channel, static_cast<int>(bin / columns), static_cast<int>(bin % columns)};
  }

  [[nodiscard]] DETSHIM_HD std::int64_t place_of(const Bin& bin) const {
    return std::int64_t{bin.region} * strides[0] + std::int64_t{bin.channel} * strides[1] +
           std::int64_t{bin.row} * strides[2] + std::int64_t{bin.column} * strides[3];
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    visit(regions, sizeof(T) * 5 * count);
    visit(data, sizeof(T) * (place_of({count - 1, channels - 1, rows - 1, columns - 1}) + 1));
  }
};

struct RoiAlignGradient : Regions {
  static constexpr std::string_view kName = "roi_align";
  static constexpr int kReads = 1;

  double scale;
  int ratio;  // samples along each side of a bin; if 0, about one for each pixel
  bool aligned;

  // One side of a bin.
  template <class T>
  struct Side {
    using R = Accumulator<T>;

    R start;
    R length;
    int samples;

    // A sample outside the image has no weight.
    [[nodiscard]] DETSHIM_HD Linear<R> sample(int index, int size) const {
      const R offset = rounded_to<T>(times(rounded_to<T>(static_cast<R>(index) + R{0.5}), length));
      const R at = rounded_to<T>(start + rounded_to<T>(offset / static_cast<R>(samples)));
      if (!(at >= -1 && at <= static_cast<R>(size))) return {-1, 0};
      return Linear<R>::at(at < 0 ? 0 : at < static_cast<R>(size - 1) ? at : static_cast<R>(size - 1));
    }
  };

  template <class T>
  [[nodiscard]] DETSHIM_HD Side<T> side(int first_edge, int bin, int bins) const {
    using R = Accumulator<T>;
    const auto edge = [&](int index) {
      return multiply_add<T>(element_at<T>(regions, index), static_cast<R>(scale), aligned ? R{-0.5} : R{0});
    };
    const R start = edge(first_edge);
    const R whole = rounded_to<T>(edge(first_edge + 2) - start);
    const R length = rounded_to<T>((aligned || whole > 1 ? whole : 1) / static_cast<R>(bins));
    return {multiply_add<T>(static_cast<R>(bin), length, start), length,
            ratio > 0 ? ratio : -floor_of(-length)};
  }

  template <class T, class Add>
  DETSHIM_HD void spread(const Bin& bin, Cells cells, const Add& add) const {
    using R = Accumulator<T>;
    if (bin.region < 0) return;
    const R value = element_at<T>(data, place_of(bin));
    const Side<T> down = side<T>(5 * bin.region + 2, bin.row, rows);
    const Side<T> across = side<T>(5 * bin.region + 1, bin.column, columns);
    const R share = value / static_cast<R>(down.samples * across.samples);
    DETSHIM_ROLLED
    for (int i = 0; i < down.samples; ++i) {
      const Linear<R> y = down.sample(i, height);
      if (y.low < 0 || !cells.meets(y.low * width, (y.low + 2) * width - 1)) continue;
      DETSHIM_ROLLED
      for (int j = 0; j < across.samples; ++j) {
        const Linear<R> x = across.sample(j, width);
        if (x.low >= 0) spread_bilinear(y, x, height, width, share, add);
      }
    }
  }
};

struct RoiPoolGradient : Regions {
  static constexpr std::string_view kName = "roi_pool";
  static constexpr int kReads = 1;

  const void* ids;  // int [region][channel][row][column]: the pixel of the maximum, or -1

  template <class T, class Add>
  DETSHIM_HD void spread(const Bin& bin, Cells /*cells*/, const Add& add) const {
    if (bin.region < 0) return;
    add(static_cast<const int*>(
            ids)[((bin.region * channels + bin.channel) * rows + bin.row) * columns + bin.column],
        element_at<T>(data, place_of(bin)));
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    Regions::for_each_input<T>(visit);
    visit(ids, sizeof(int) * count * channels * rows * columns);
  }
};

// A step is one tap of one window.
struct DeformableInputGradient : ImagePlanes {
  static constexpr std::string_view kName = "deformable_input";
  static constexpr int kReads = 2;

  int batch;
  WindowAxis y;
  WindowAxis x;
  int groups;
  const void* offsets;  // [image][group][tap][y, x][window]
  const void* mask;     // [image][group][tap][window], or null
  const void* data;     // [channel][tap][image][window]

  template <class R>
  struct Sample {
    R y;
    R x;
    R value;
  };

  [[nodiscard]] DETSHIM_HD unsigned taps() const { return y.taps * x.taps; }
  [[nodiscard]] DETSHIM_HD unsigned windows() const { return y.windows * x.windows; }

  template <class T>
  [[nodiscard]] DETSHIM_HD Sample<Accumulator<T>> read(const Plane& plane, unsigned step) const {
    using R = Accumulator<T>;
    const unsigned tap = step / windows();
    const unsigned window = step % windows();
    const std::int64_t own = (plane.image * groups + plane.channel / (channels / groups)) * taps() + tap;
    const auto moved = [&](int pixel, int axis) {
      return rounded_to<T>(rounded_to<T>(static_cast<R>(pixel)) +
                           element_at<T>(offsets, (2 * own + axis) * windows() + window));
    };
    const R value = element_at<T>(
        data, (std::int64_t{plane.channel * taps() + tap} * batch + plane.image) * windows() + window);
    return {moved(y.pixel(window / x.windows, tap / x.taps), 0),
            moved(x.pixel(window % x.windows, tap % x.taps), 1),
            mask ? times(element_at<T>(mask, own * windows() + window), value) : value};
  }

  template <class T, class Add>
  DETSHIM_HD void spread(const Sample<Accumulator<T>>& sample, Cells /*cells*/, const Add& add) const {
    using R = Accumulator<T>;
    const auto touches = [](R at, int size) { return at > -1 && at < static_cast<R>(size); };
    if (touches(sample.y, height) && touches(sample.x, width))
      spread_bilinear(Linear<R>::at(sample.y), Linear<R>::at(sample.x), height, width, sample.value, add);
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    const std::size_t bytes = sizeof(T) * batch * taps() * windows();
    visit(offsets, 2 * bytes * groups);
    visit(mask, bytes * groups);
    visit(data, bytes * channels);
  }
};

}  // namespace detshim
