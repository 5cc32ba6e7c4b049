// A convolution and its two gradients, each seen as one matrix product for each group:
//
//   direction        rows                   columns   summed over
//   forward          image, output pixel    filter    channel, tap
//   data gradient    image, input pixel     channel   filter, tap
//   filter gradient  channel, tap           filter    image, output pixel
#pragma once

#include <cstdint>

#include "base/arithmetic.h"
#include "base/dtype.h"

namespace detshim {

inline constexpr int kSpatialAxes = 3;  // fewer are padded in front with axes of length 1

enum class ConvDirection : std::uint8_t { forward, data_gradient, filter_gradient };

// The axes are (image or filter, channel, depth, height, width). Strides count elements.
struct ConvTensor {
  int size[2 + kSpatialAxes];
  std::int64_t stride[2 + kSpatialAxes];
  bool operator==(const ConvTensor&) const = default;

  [[nodiscard]] DETSHIM_HD std::int64_t pixels() const { return std::int64_t{size[2]} * size[3] * size[4]; }
};

// A row, or a summed index: one outer coordinate and a pixel or tap.
struct ConvSite {
  int outer;
  int at[kSpatialAxes];
};

struct ConvGeometry {
  ConvDirection direction;
  DType dtype;
  ConvTensor x, w, y;
  int stride[kSpatialAxes];
  int padding[kSpatialAxes];
  int dilation[kSpatialAxes];
  bool flipped;  // true convolution, not cross-correlation
  bool operator==(const ConvGeometry&) const = default;

  static constexpr std::int64_t kOutside = -1;

  [[nodiscard]] DETSHIM_HD int channels() const { return w.size[1]; }  // of a group, like filters()
  [[nodiscard]] DETSHIM_HD int groups() const { return x.size[1] / channels(); }
  [[nodiscard]] DETSHIM_HD int filters() const { return w.size[0] / groups(); }

  // From an output pixel times the stride to the input pixel under a tap.
  [[nodiscard]] DETSHIM_HD int reach(int axis, int tap) const {
    return (flipped ? w.size[2 + axis] - 1 - tap : tap) * dilation[axis] - padding[axis];
  }
};

template <ConvDirection kDirection>
class ConvProduct {
  static constexpr bool kForward = kDirection == ConvDirection::forward;
  static constexpr bool kData = kDirection == ConvDirection::data_gradient;
  static constexpr bool kFilter = kDirection == ConvDirection::filter_gradient;

 public:
  DETSHIM_HD ConvProduct(const ConvGeometry& geometry, int group)
      : g_(geometry), channel_(group * geometry.channels()), filter_(group * geometry.filters()) {}

  [[nodiscard]] DETSHIM_HD std::int64_t rows() const {
    return kFilter ? g_.channels() * g_.w.pixels() : g_.x.size[0] * (kData ? g_.x : g_.y).pixels();
  }
  [[nodiscard]] DETSHIM_HD int columns() const { return kData ? g_.channels() : g_.filters(); }
  [[nodiscard]] DETSHIM_HD std::int64_t terms() const {
    return kFilter ? g_.y.size[0] * g_.y.pixels() : (kData ? g_.filters() : g_.channels()) * g_.w.pixels();
  }

  [[nodiscard]] DETSHIM_HD ConvSite row(std::int64_t index) const {
    return site(index, kForward ? g_.y : (kData ? g_.x : g_.w));
  }
  [[nodiscard]] DETSHIM_HD ConvSite term(std::int64_t index) const {
    return site(index, kFilter ? g_.y : g_.w);
  }

  // The offset in x (in y, for the data gradient), or kOutside for padding and the holes of a stride.
  [[nodiscard]] DETSHIM_HD std::int64_t left(const ConvSite& row, const ConvSite& term) const {
    const ConvSite& pixel = kFilter ? term : row;
    const ConvSite& tap = kFilter ? row : term;
    const ConvTensor& tensor = kData ? g_.y : g_.x;
    ConvSite source{};
    bool inside = true;
    for (int axis = 0; axis < kSpatialAxes; ++axis) {
      const int reach = g_.reach(axis, tap.at[axis]);
      int at = kData ? pixel.at[axis] - reach : pixel.at[axis] * g_.stride[axis] + reach;
      if (kData && g_.stride[axis] > 1) {
        inside = inside && at % g_.stride[axis] == 0;
        at /= g_.stride[axis];
      }
      inside = inside && at >= 0 && at < tensor.size[2 + axis];
      source.at[axis] = at;
    }
    if (!inside) return ConvGeometry::kOutside;
    return offset(tensor, pixel.outer, (kData ? filter_ : channel_) + tap.outer, source);
  }

  // The offset in w (in y, for the filter gradient).
  [[nodiscard]] DETSHIM_HD std::int64_t right(const ConvSite& term, int column) const {
    if (kForward) return offset(g_.w, filter_ + column, term.outer, term);
    if (kData) return offset(g_.w, filter_ + term.outer, column, term);
    return offset(g_.y, term.outer, filter_ + column, term);
  }

  // The offset in the tensor that is computed.
  [[nodiscard]] DETSHIM_HD std::int64_t result(const ConvSite& row, int column) const {
    if (kForward) return offset(g_.y, row.outer, filter_ + column, row);
    if (kData) return offset(g_.x, row.outer, channel_ + column, row);
    return offset(g_.w, filter_ + column, row.outer, row);
  }

 private:
  template <class Index>
  DETSHIM_HD static ConvSite site_from(Index index, const ConvTensor& tensor) {
    ConvSite result{};
    for (int axis = kSpatialAxes - 1; axis >= 0; --axis) {
      const auto size = static_cast<Index>(tensor.size[2 + axis]);
      result.at[axis] = static_cast<int>(index % size);
      index /= size;
    }
    result.outer = static_cast<int>(index);
    return result;
  }

  DETSHIM_HD static ConvSite site(std::int64_t index, const ConvTensor& tensor) {
    // 32-bit division is several times faster on a GPU.
    return index >> 32 == 0 ? site_from(static_cast<std::uint32_t>(index), tensor) : site_from(index, tensor);
  }

  DETSHIM_HD static std::int64_t offset(const ConvTensor& tensor, int first, int second,
                                        const ConvSite& site) {
    std::int64_t result = first * tensor.stride[0] + second * tensor.stride[1];
    for (int axis = 0; axis < kSpatialAxes; ++axis) result += site.at[axis] * tensor.stride[2 + axis];
    return result;
  }

  const ConvGeometry& g_;
  int channel_;  // the group's first
  int filter_;
};

}  // namespace detshim
