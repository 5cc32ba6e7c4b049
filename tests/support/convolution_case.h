// Convolution shapes, and a float64 reference written as plain loops.
#pragma once

#include <array>
#include <ostream>
#include <vector>

#include "interpose/steer/cudnn/convolution_shape.h"

namespace detshim::test {

using Numbers = std::vector<std::int64_t>;

struct ConvCase {
  std::int64_t batch, channels, filters, groups;
  Numbers image, filter, stride, padding, dilation;
  bool channels_last = false;
  bool flipped = false;

  // Of x, w and y.
  [[nodiscard]] std::array<Numbers, 3> sizes() const {
    std::array<Numbers, 3> all{{{batch, channels}, {filters, channels / groups}, {batch, filters}}};
    for (std::size_t i = 0; i < image.size(); ++i) {
      all[0].push_back(image[i]);
      all[1].push_back(filter[i]);
      all[2].push_back((image[i] + 2 * padding[i] - (filter[i] - 1) * dilation[i] - 1) / stride[i] + 1);
    }
    return all;
  }

  [[nodiscard]] Numbers strides_of(const Numbers& size) const {
    Numbers strides(size.size());
    std::int64_t step = channels_last ? size[1] : 1;
    for (std::size_t i = size.size() - 1; i >= 2; step *= size[i--]) strides[i] = step;
    strides[1] = channels_last ? 1 : step;
    strides[0] = channels_last ? step : step * size[1];
    return strides;
  }

  [[nodiscard]] std::size_t elements(int tensor) const {
    return sizes()[tensor][0] * strides_of(sizes()[tensor])[0];
  }

  [[nodiscard]] cudnn::ConvolutionShape shape(int data_type) const {
    const auto tensor = [&](int i) {
      return cudnn::TensorShape{data_type, sizes()[i], strides_of(sizes()[i])};
    };
    return {tensor(0), tensor(1), tensor(2), stride, padding, dilation, flipped ? 0 : 1};
  }

  friend std::ostream& operator<<(std::ostream& stream, const ConvCase& c) {
    return stream << c.image.size() << "D, " << c.channels << " to " << c.filters << " channels";
  }
};

// Which of x, w and y a direction computes.
inline int result_of(ConvDirection direction) { return std::array{2, 0, 1}[static_cast<int>(direction)]; }

// Every product x * w lands in one y, so one walk over the triples gives all three directions.
inline std::vector<double> reference(const ConvCase& c, ConvDirection direction,
                                     const std::array<std::vector<double>, 3>& tensors, double alpha,
                                     double beta) {
  const auto size = c.sizes();
  const std::array step{c.strides_of(size[0]), c.strides_of(size[1]), c.strides_of(size[2])};
  const int out = result_of(direction);
  std::vector<double> result = tensors[out];
  for (double& value : result) value *= beta;
  const auto visit = [&](const auto& self, std::size_t axis, std::array<std::int64_t, 3> at) -> void {
    if (axis == c.image.size()) {
      result[at[out]] +=
          alpha * tensors[(out + 1) % 3][at[(out + 1) % 3]] * tensors[(out + 2) % 3][at[(out + 2) % 3]];
      return;
    }
    for (std::int64_t y = 0; y < size[2][2 + axis]; ++y) {
      for (std::int64_t tap = 0; tap < c.filter[axis]; ++tap) {
        const std::int64_t x = y * c.stride[axis] + tap * c.dilation[axis] - c.padding[axis];
        const std::int64_t w = c.flipped ? c.filter[axis] - 1 - tap : tap;
        if (x < 0 || x >= c.image[axis]) continue;
        self(self, axis + 1,
             {at[0] + x * step[0][2 + axis], at[1] + w * step[1][2 + axis], at[2] + y * step[2][2 + axis]});
      }
    }
  };
  for (std::int64_t n = 0; n < c.batch; ++n) {
    for (std::int64_t k = 0; k < c.filters; ++k) {
      for (std::int64_t i = 0; i < size[1][1]; ++i) {
        const std::int64_t channel = k / (c.filters / c.groups) * size[1][1] + i;
        visit(visit, 0,
              {n * step[0][0] + channel * step[0][1], k * step[1][0] + i * step[1][1],
               n * step[2][0] + k * step[2][1]});
      }
    }
  }
  return result;
}

inline std::vector<ConvCase> convolution_cases() {
  return {{1, 1, 3, 1, {16, 16}, {7, 7}, {1, 1}, {3, 3}, {1, 1}},
          {8, 8, 8, 1, {24, 24}, {3, 3}, {1, 1}, {2, 2}, {2, 2}, true},
          {3, 6, 4, 2, {13, 9}, {3, 2}, {2, 3}, {1, 0}, {1, 1}, false, true},
          {2, 70, 66, 1, {6, 7}, {3, 3}, {2, 1}, {1, 1}, {1, 1}},
          {5, 4, 6, 1, {50}, {5}, {2}, {2}, {3}, true},
          {2, 4, 6, 2, {7, 8, 9}, {3, 2, 3}, {1, 2, 1}, {1, 0, 2}, {1, 1, 2}},
          {6, 3, 40, 1, {34, 33}, {3, 3}, {1, 1}, {1, 1}, {1, 1}},
          {3, 3, 36, 1, {21, 18}, {3, 3}, {2, 1}, {1, 0}, {1, 2}, true}};
}

inline constexpr ConvDirection kDirections[] = {ConvDirection::forward, ConvDirection::data_gradient,
                                                ConvDirection::filter_gradient};

}  // namespace detshim::test
