// Random calls of each op, with results from plain loops that scatter as the originals do. Every term
// is positive, and every type holds the inputs exactly.
#pragma once

#include <array>
#include <cmath>
#include <random>

#include "tests/support/replacement_call.h"

namespace detshim::test {

class OpCalls {
 public:
  using Size = std::int64_t;

  OpCalls(DType dtype, unsigned seed) : dtype_(dtype), generator_(seed) {}

  Size up_to(Size most) { return 1 + static_cast<Size>(generator_() % most); }

  Call scatter_nd(const std::string& op, Size rows, Size width, Size tall) {
    const Array ids = integers(2 * rows, -1, std::max<Size>(tall, 3));
    const bool is_factor = op == "mul" || op == "div";
    Array data = is_factor ? draw(dtype_, rows * width, 126, 130, 128) : values(rows * width);
    for (double& value : data.values) value *= op == "sub" ? -1 : 1;
    Call call = start("scatter_nd", {{"op", op}}, tall * 3 * width, dtype_);
    call.arguments = {{"rows", rows},
                      {"width", width},
                      {"ids", ids},
                      {"data", data},
                      {"shape", std::vector<Size>{tall, 3}},
                      {"strides", std::vector<Size>{3, 1}}};
    for (Size i = 0; i < rows * width; ++i) {
      const Size first = at(ids, i / width * 2);
      const Size second = at(ids, i / width * 2 + 1);
      if (first < 0 || first >= tall || second < 0 || second >= 3) continue;
      double& out = call.after[(first * 3 + second) * width + i % width];
      const double value = data.values[i];
      out = op == "assign" ? value
            : op == "mul"  ? out * value
            : op == "div"  ? out / value
                           : out + std::fabs(value);
    }
    return call;
  }

  Call bincount(Size rows, Size columns, Size bins, bool weighted) {
    const Array ids = integers(rows * columns, -1, bins);
    const Array data = values(rows * columns);
    Call call = start("bincount", {}, rows * bins, dtype_);
    call.arguments = {{"rows", rows}, {"columns", columns},
                      {"bins", bins}, {"weights", weighted ? rows * columns : 0},
                      {"ids", ids},   {"data", data}};
    for (Size i = 0; i < rows * columns; ++i) {
      if (at(ids, i) >= 0 && at(ids, i) < bins)
        call.after[i / columns * bins + at(ids, i)] += weighted ? data.values[i] : 1;
    }
    return call;
  }

  Call sparse_matmul(Size entries, Size rows, Size columns, bool adjoint) {
    const DType dtype = dtype_ == DType::bf16 ? DType::f16 : dtype_;
    const Array ids = integers(2 * entries, 0, rows);  // one more than there are rows
    const Size inner = rows + 1;
    const Array factors = draw(dtype, entries, 1, 64, 64);
    const Array dense = draw(dtype, inner * columns, 1, 64, 64);
    const std::string form = adjoint ? "adjoint" : "plain";
    Call call = start("sparse_dense_matmul",
                      {{"dtype", std::string(name_of(dtype))}, {"sparse", form}, {"dense", form}},
                      rows * columns, accumulator_of(dtype));
    call.arguments = {{"entries", entries},
                      {"rows", rows},
                      {"columns", columns},
                      {"dense_rows", adjoint ? columns : inner},
                      {"dense_columns", adjoint ? inner : columns},
                      {"ids", ids},
                      {"values", factors},
                      {"dense", dense}};
    for (Size entry = 0; entry < entries; ++entry) {
      const Size row = at(ids, 2 * entry + adjoint);
      const Size k = at(ids, 2 * entry + !adjoint);
      for (Size j = 0; j < columns && row < rows; ++j) {
        call.after[row * columns + j] +=
            factors.values[entry] * dense.values[adjoint ? j * inner + k : k * columns + j];
      }
    }
    return call;
  }

  // A shape is [batch, height, width, channels].
  using Shape = std::array<Size, 4>;

  Call resize(const std::string& method, const std::string& grid, const Shape& image, Size height,
              Size width) {
    const bool bilinear = method == "bilinear";
    const Shape resized{image[0], height, width, image[3]};
    const auto scale = [&](int axis) {
      const int less = grid == "corners" && resized[axis] > 1 ? 1 : 0;
      return static_cast<float>(image[axis] - less) / static_cast<float>(resized[axis] - less);
    };
    const Array data = draw(bilinear ? DType::f32 : dtype_, count(resized), 1, 64, 1024);
    Call call = start("resize_grad", {{"method", method}, {"grid", grid}}, count(image), dtype_);
    call.arguments = {{"elements", count(resized)}, {"height", image[1]},    {"width", image[2]},
                      {"channels", image[3]},       {"data_height", height}, {"data_width", width},
                      {"scale_y", scale(1)},        {"scale_x", scale(2)},   {"data", data}};
    for (Size i = 0; i < count(resized); ++i) {
      const Shape from = unravel(resized, i);
      const auto position = [&](int axis) {
        const double centre = grid == "half-pixel" ? 0.5 : 0;
        const auto exact = static_cast<float>((static_cast<double>(from[axis]) + centre) * scale(axis) -
                                              (bilinear ? centre : 0));
        return bilinear ? exact : grid == "corners" ? std::round(exact) : std::floor(exact);
      };
      spread(call, image, from[0], position(1), position(2), from[3], data.values[i]);
    }
    return call;
  }

  // Box edges are sixteenths and crops have 5 x 3 samples, so that every position is exact. The image is a
  // slope, of 2 down and 1 across, and under 64 pixels a side.
  Call crop(bool of_boxes, const Shape& image, Size box_count) {
    const DType dtype = dtype_ == DType::bf16 ? DType::f16 : dtype_;
    const Shape crops{box_count, 5, 3, image[3]};
    const Array boxes = draw(DType::f32, 4 * box_count, -2, 18, 16);
    const Array ids = draw(DType::i32, box_count, -1, image[0], 1);
    const Array data = draw(DType::f32, count(crops), 1, 64, 64);
    Array slope{dtype, {}};
    for (Size i = 0; i < count(image); ++i)
      slope.values.push_back(static_cast<double>(2 * unravel(image, i)[1] + unravel(image, i)[2]));
    Call call =
        start(of_boxes ? "crop_box_grad" : "crop_image_grad", {{"dtype", std::string(name_of(dtype))}},
              of_boxes ? 4 * box_count : count(image), of_boxes ? DType::f32 : dtype);
    call.arguments = {{"box_count", box_count}, {"batch", image[0]},    {"height", image[1]},
                      {"width", image[2]},      {"channels", image[3]}, {"crop_height", crops[1]},
                      {"crop_width", crops[2]}, {"nearest", Size{0}},   {"data", data},
                      {"boxes", boxes},         {"ids", ids},           {"image", slope}};
    for (Size i = 0; i < count(crops); ++i) {
      const Shape from = unravel(crops, i);
      const Size owner = at(ids, from[0]);
      bool inside = owner >= 0 && owner < image[0];
      std::array<double, 3> share{};
      std::array<double, 3> position{};
      for (const int axis : {1, 2}) {
        share[axis] = static_cast<double>(from[axis]) / static_cast<double>(crops[axis] - 1);
        const double place = std::lerp(boxes.values[4 * from[0] + axis - 1],
                                       boxes.values[4 * from[0] + axis + 1], share[axis]);
        position[axis] = place * static_cast<double>(image[axis] - 1);
        inside = inside && position[axis] >= 0 && position[axis] <= static_cast<double>(image[axis] - 1);
      }
      if (inside && !of_boxes) spread(call, image, owner, position[1], position[2], from[3], data.values[i]);
      for (const int axis : {1, 2}) {
        // The original has no slope exactly on a pixel.
        if (!inside || !of_boxes || position[axis] == std::floor(position[axis])) continue;
        const double term = data.values[i] * (3 - axis) * static_cast<double>(image[axis] - 1);
        call.after[4 * from[0] + axis - 1] += term * (1 - share[axis]);
        call.after[4 * from[0] + axis + 1] += term * share[axis];
      }
    }
    return call;
  }

  Call dilation(bool of_filter, const Shape& image, Size taps_y, Size taps_x) {
    const Window window{image, taps_y, taps_x, up_to(2), up_to(2), 1};
    const Array pixels = draw(dtype_, count(image), 0, 20, 4);
    const Array filter = draw(dtype_, taps_y * taps_x * image[3], 0, 20, 4);
    const Array data = values(count(window.shape()));
    Call call = start(of_filter ? "dilation_filter_grad" : "dilation_input_grad", {},
                      std::ssize((of_filter ? filter : pixels).values), dtype_);
    call.arguments = window.arguments(pixels, data);
    call.arguments.insert({{"filter", filter},
                           {"stride_y", window.stride},
                           {"stride_x", window.stride},
                           {"rate_y", window.rate},
                           {"rate_x", window.rate}});
    for (Size i = 0; i < std::ssize(data.values); ++i) {
      double greatest = -1;
      Size winner = 0;
      window.for_each_tap(i, [&](Size pixel, Size tap) {
        if (pixels.values[pixel] + filter.values[tap] <= greatest) return;
        greatest = pixels.values[pixel] + filter.values[tap];
        winner = of_filter ? tap : pixel;
      });
      call.after[winner] += data.values[i];
    }
    return call;
  }

  Call depthwise(const std::string& layout, const Shape& image, Size taps_y, Size taps_x) {
    const Window window{image, taps_y, taps_x, up_to(2), 1, up_to(3)};
    const Array pixels = values(count(image));
    const Array data = values(count(window.shape()));
    Call call =
        start("depthwise_filter_grad", {{"layout", layout}}, taps_y * taps_x * window.shape()[3], dtype_);
    call.arguments = layout == "nhwc" ? window.arguments(pixels, data)
                                      : window.arguments(channels_first(pixels, image),
                                                         channels_first(data, window.shape()));
    call.arguments.insert(
        {{"multiplier", window.multiplier}, {"stride", window.stride}, {"data_channels", window.shape()[3]}});
    for (Size i = 0; i < std::ssize(data.values); ++i) {
      window.for_each_tap(
          i, [&](Size pixel, Size tap) { call.after[tap] += pixels.values[pixel] * data.values[i]; });
    }
    return call;
  }

  // One of each, at small random sizes. `rows` is the most that a scatter gets.
  std::vector<Call> sums(Size rows) {
    const auto width = [&] { return up_to(2) == 1 ? up_to(5) : 8 * up_to(5); };
    const auto image = [&] { return Shape{up_to(3), up_to(20), up_to(20), width()}; };
    std::vector<Call> calls;
    for (const bool either : {false, true}) {
      calls.push_back(scatter_nd(either ? "add" : "sub", up_to(rows), width(), up_to(40)));
      calls.push_back(bincount(up_to(4), up_to(rows), up_to(50), either));
      calls.push_back(sparse_matmul(up_to(rows), up_to(40), width(), either));
      calls.push_back(crop(either, image(), up_to(rows / 60)));
      calls.push_back(dilation(either, image(), up_to(5), up_to(5)));
      calls.push_back(depthwise(either ? "nhwc" : "nchw", image(), up_to(5), up_to(5)));
      for (const char* grid : {"half-pixel", "legacy", "corners"}) {
        calls.push_back(resize(either ? "bilinear" : "nearest", grid, image(), up_to(50), up_to(50)));
      }
    }
    return calls;
  }

 private:
  // Padded so that a window is centred on each stride's first pixel.
  struct Window {
    Shape image;
    Size taps_y, taps_x, stride, rate, multiplier;

    [[nodiscard]] Shape shape() const {
      return {image[0], (image[1] - 1) / stride + 1, (image[2] - 1) / stride + 1, image[3] * multiplier};
    }

    [[nodiscard]] std::map<std::string, Call::Value> arguments(const Array& pixels, const Array& data) const {
      return {{"batch", image[0]},          {"height", image[1]},       {"width", image[2]},
              {"channels", image[3]},       {"filter_height", taps_y},  {"filter_width", taps_x},
              {"data_height", shape()[1]},  {"data_width", shape()[2]}, {"pad_y", taps_y / 2 * rate},
              {"pad_x", taps_x / 2 * rate}, {"image", pixels},          {"data", data}};
    }

    template <class Visit>
    void for_each_tap(Size element, const Visit& visit) const {
      const auto [n, y, x, channel] = unravel(shape(), element);
      for (Size tap = 0; tap < taps_y * taps_x; ++tap) {
        const Size down = y * stride + (tap / taps_x - taps_y / 2) * rate;
        const Size across = x * stride + (tap % taps_x - taps_x / 2) * rate;
        if (down < 0 || down >= image[1] || across < 0 || across >= image[2]) continue;
        visit(ravel(image, {n, down, across, channel / multiplier}), tap * shape()[3] + channel);
      }
    }
  };

  static Size count(const Shape& s) { return s[0] * s[1] * s[2] * s[3]; }
  static Size ravel(const Shape& s, const Shape& at) {
    return ((at[0] * s[1] + at[1]) * s[2] + at[2]) * s[3] + at[3];
  }
  static Shape unravel(const Shape& s, Size i) {
    return {i / s[3] / s[2] / s[1], i / s[3] / s[2] % s[1], i / s[3] % s[2], i % s[3]};
  }
  static Size at(const Array& array, Size i) { return static_cast<Size>(array.values[i]); }

  static Array channels_first(const Array& array, const Shape& s) {
    Array moved = array;
    for (Size i = 0; i < count(s); ++i) {
      const auto [n, y, x, channel] = unravel(s, i);
      moved.values[ravel({s[0], s[3], s[1], s[2]}, {n, channel, y, x})] = array.values[i];
    }
    return moved;
  }

  static void spread(Call& call, const Shape& image, Size n, double y, double x, Size channel, double value) {
    for (const double row : {std::floor(y), std::floor(y) + 1}) {
      for (const double column : {std::floor(x), std::floor(x) + 1}) {
        const Shape pixel{n, std::clamp<Size>(std::lround(row), 0, image[1] - 1),
                          std::clamp<Size>(std::lround(column), 0, image[2] - 1), channel};
        call.after[ravel(image, pixel)] += value * (1 - std::fabs(y - row)) * (1 - std::fabs(x - column));
      }
    }
  }

  Array draw(DType dtype, Size length, Size least, Size most, double divisor) {
    Array array{dtype, std::vector<double>(length)};
    for (double& value : array.values)
      value = static_cast<double>(least - 1 + up_to(most - least + 1)) / divisor;
    return array;
  }
  Array values(Size length) { return draw(dtype_, length, 1, 200, 1024); }
  Array integers(Size length, Size least, Size most) { return draw(index_, length, least, most, 1); }

  Call start(const std::string& replacement, StringMap options, Size outputs, DType out) {
    options.try_emplace("dtype", name_of(dtype_));
    options.try_emplace("index", name_of(index_));
    index_ = index_ == DType::i32 ? DType::i64 : DType::i32;
    const Array before = draw(out, outputs, 1, 8, 8);
    return {replacement, options, {}, before, before.values};
  }

  DType dtype_;
  DType index_ = DType::i32;
  std::mt19937_64 generator_;
};

}  // namespace detshim::test
