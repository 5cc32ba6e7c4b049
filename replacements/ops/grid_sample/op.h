// The gradients of grid_sample, in two and three dimensions. Positions are worked out in the accumulator's
// type, as PyTorch's forward pass does.
#pragma once

#include "replacements/primitives/column_sums.h"
#include "replacements/primitives/plane_sums.h"
#include "replacements/shared/interpolation.h"
#include "replacements/shared/strided_axes.h"

namespace detshim {

// Both are numbered as in PyTorch.
enum class SampleMode : std::uint8_t { linear, nearest, cubic };
enum class SamplePadding : std::uint8_t { zeros, border, reflection };

// The pixels that a sample reads along one axis. One that is outside the image is -1.
template <class R, int N>
struct Taps {
  int pixels[N];
  R weights[N];
};

// In a Place, `ids` is the grid.
struct GridSamples {
  SampleMode mode;
  SamplePadding padding;
  bool corners;
  int rank;
  int sizes[3];  // the width first
  int channels;
  Place image_stride;
  Place channel_stride;
  StridedAxes samples;  // of one image
  std::int64_t coordinate_stride;
  const void* data;
  const void* grid;
  Place lengths;

  template <class R>
  [[nodiscard]] DETSHIM_HD R position(R coordinate, int size) const {
    if (corners) return times(times(coordinate + 1, R{0.5}), static_cast<R>(size - 1));
    return times(fused(coordinate + 1, static_cast<R>(size), R{-1}), R{0.5});
  }

  template <class R>
  [[nodiscard]] DETSHIM_HD R padded(R at, int size) const {
    if (padding == SamplePadding::zeros) return at;
    if (const auto span = static_cast<R>(corners ? size - 1 : size);
        padding == SamplePadding::reflection && span > 0) {
      const R margin = corners ? 0 : 0.5;
      const R distance = at + margin < 0 ? -(at + margin) : at + margin;
      const int flips = static_cast<int>(distance / span);
      const R rest = fused(static_cast<R>(-flips), span, distance);
      at = (flips % 2 == 0 ? rest : span - rest) - margin;
    }
    return at < 0 ? 0 : at < static_cast<R>(size - 1) ? at : static_cast<R>(size - 1);
  }

  template <int N, int kWanted = N, class R>
  [[nodiscard]] DETSHIM_HD Taps<R, kWanted> taps(R coordinate, int size, int first = 0) const {
    constexpr R kFar = 1 << 30;
    R at = position(coordinate, size);
    const bool is_nowhere = at != at || (padding == SamplePadding::reflection && at - at != 0);
    at = at > -kFar ? (at < kFar ? at : kFar) : -kFar;
    if (N < 4) at = padded(at, size);
    const int low = floor_of(at);
    const R fraction = at - static_cast<R>(low);
    Taps<R, kWanted> found;
    DETSHIM_UNROLL
    for (int place = 0; place < kWanted; ++place) {
      const int i = first + place;
      int pixel = low + i;
      if constexpr (N == 1) {
        pixel += fraction > R{0.5} || (fraction == R{0.5} && low % 2 != 0) ? 1 : 0;
        found.weights[place] = 1;
      } else if constexpr (N == 2) {
        found.weights[place] = i == 0 ? 1 - fraction : fraction;
      } else {
        pixel = static_cast<int>(padded(static_cast<R>(pixel - 1), size));
        found.weights[place] = keys_cubic(i < 2 ? fraction + (1 - i) : (i - 1) - fraction, R{-0.75});
      }
      found.pixels[place] = !is_nowhere && pixel >= 0 && pixel < size ? pixel : -1;
    }
    return found;
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    visit(data, lengths.data * sizeof(T));
    visit(grid, lengths.ids * sizeof(T));
  }
};

// A plane is one channel of one image, and a step is a sample.
struct SampledImageGradient : GridSamples {
  static constexpr std::string_view kName = "sampled_image";
  static constexpr int kReads = 1;

  template <class R>
  struct Inputs {
    R coordinates[3];
    R value;
  };

  // A cubic sample of a volume takes a step for each of its four frames, whose number stands in for its third
  // coordinate. All 64 taps at once would cost the other modes their registers.
  [[nodiscard]] DETSHIM_HD bool has_frame_steps() const { return rank == 3 && mode == SampleMode::cubic; }

  [[nodiscard]] DETSHIM_HD Place plane(unsigned index) const {
    const unsigned image = index / channels;
    const unsigned channel = index % channels;
    return {image * image_stride.out + channel * channel_stride.out,
            image * image_stride.data + channel * channel_stride.data, image * image_stride.ids};
  }

  template <class T>
  [[nodiscard]] DETSHIM_HD Inputs<Accumulator<T>> read(const Place& plane, unsigned step) const {
    using R = Accumulator<T>;
    const Place sample = samples.place_of(has_frame_steps() ? step / 4 : step);
    const auto coordinate = [&](int axis) {
      return element_at<T>(grid, plane.ids + sample.ids + axis * coordinate_stride);
    };
    Inputs<R> inputs{{coordinate(0), coordinate(1), rank == 3 ? coordinate(2) : 0},
                     element_at<T>(data, plane.data + sample.data)};
    if (has_frame_steps()) {
      const Taps<R, 1> deep = taps<4, 1>(inputs.coordinates[2], sizes[2], static_cast<int>(step % 4));
      inputs.coordinates[2] = static_cast<R>(deep.pixels[0]);
      inputs.value = times(deep.weights[0], inputs.value);
    }
    return inputs;
  }

  template <int N, class R, class Add>
  DETSHIM_HD void spread_taps(const Inputs<R>& inputs, Cells cells, const Add& add) const {
    const Taps<R, N> down = taps<N>(inputs.coordinates[1], sizes[1]);
    const Taps<R, N> across = taps<N>(inputs.coordinates[0], sizes[0]);
    const auto in_frame = [&](int frame, R value) {
      if (frame < 0) return;
      DETSHIM_UNROLL
      for (int y = 0; y < N; ++y) {
        const int row = (frame * sizes[1] + down.pixels[y]) * sizes[0];
        if (down.pixels[y] < 0 || !cells.meets(row, row + sizes[0] - 1)) continue;
        DETSHIM_UNROLL
        for (int x = 0; x < N; ++x)
          add(across.pixels[x] < 0 ? -1 : row + across.pixels[x],
              times(times(down.weights[y], across.weights[x]), value));
      }
    };
    if (N == 4 || rank == 2) return in_frame(static_cast<int>(inputs.coordinates[2]), inputs.value);
    const Taps<R, N> deep = taps<N>(inputs.coordinates[2], sizes[2]);
    DETSHIM_UNROLL
    for (int z = 0; z < N; ++z) {
      in_frame(deep.pixels[z], times(deep.weights[z], inputs.value));
    }
  }

  template <class T, class Add>
  DETSHIM_HD void spread(const Inputs<Accumulator<T>>& inputs, Cells cells, const Add& add) const {
    if (mode == SampleMode::linear) return spread_taps<2>(inputs, cells, add);
    if (mode == SampleMode::nearest) return spread_taps<1>(inputs, cells, add);
    spread_taps<4>(inputs, cells, add);
  }
};

// Only in cuDNN's variant: linear, in two dimensions, with zeros outside and corners aligned. A column is a
// sample's two coordinates, and a step is a channel. The grid is contiguous.
struct SampledGridGradient : GridSamples {
  static constexpr std::string_view kName = "sampled_grid";
  static constexpr int kRun = 2;
  static constexpr int kOutputs = 2;
  template <class T>
  using Out = T;

  const void* image;  // laid out as its gradient is
  std::int64_t pixel_stride;
  unsigned image_samples;

  [[nodiscard]] DETSHIM_HD static std::int64_t output(unsigned column, int i) {
    return std::int64_t{column} * kOutputs + i;
  }

  template <class T, class Add>
  DETSHIM_HD void add_terms(unsigned column, const Share& share, const Add& add) const {
    using R = Accumulator<T>;
    const unsigned own_image = column / image_samples;
    const Place sample = samples.place_of(column % image_samples);
    const std::int64_t first = own_image * image_stride.ids + sample.ids;
    const Taps<R, 2> across = taps<2>(element_at<T>(grid, first), sizes[0]);
    const Taps<R, 2> down = taps<2>(element_at<T>(grid, first + 1), sizes[1]);
    share.for_each(channels, [&](unsigned channel) {
      R corner[2][2];
      for (int i = 0; i < 4; ++i) {
        const int y = down.pixels[i / 2];
        const int x = across.pixels[i % 2];
        const std::int64_t plane = own_image * image_stride.out + channel * channel_stride.out;
        corner[i / 2][i % 2] =
            y < 0 || x < 0 ? 0 : element_at<T>(image, plane + (y * sizes[0] + x) * pixel_stride);
      }
      const R value =
          element_at<T>(data, own_image * image_stride.data + channel * channel_stride.data + sample.data);
      const auto slope = [](const Taps<R, 2>& other, R low, R high, int size) {
        return times(fused(other.weights[0], low, times(other.weights[1], high)),
                     static_cast<R>(size - 1) / 2);
      };
      add(0, value, slope(down, corner[0][1] - corner[0][0], corner[1][1] - corner[1][0], sizes[0]));
      add(1, value, slope(across, corner[1][0] - corner[0][0], corner[1][1] - corner[0][1], sizes[1]));
    });
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    GridSamples::for_each_input<T>(visit);
    visit(image, lengths.out * sizeof(T));
  }
};

}  // namespace detshim
