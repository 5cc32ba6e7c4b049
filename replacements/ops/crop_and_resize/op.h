// The gradients of crop_and_resize, channels last.
//
// A sample just outside the image counts for nothing, and a box that ends at 1.0 puts one right on that edge.
// So each position is rounded step for step as TensorFlow's GPU kernel rounds it, and its two kernels differ.
#pragma once

#include "replacements/primitives/column_sums.h"
#include "replacements/shared/interpolation.h"

namespace detshim {

struct CropAxis {
  int size;
  int crop;

  [[nodiscard]] DETSHIM_HD float last() const { return static_cast<float>(size - 1); }
  [[nodiscard]] DETSHIM_HD float gaps() const { return static_cast<float>(crop - 1); }
  [[nodiscard]] DETSHIM_HD bool holds(float position) const { return position >= 0 && position <= last(); }

  [[nodiscard]] DETSHIM_HD float position(float begin, float end, float spacing, int sample) const {
    if (crop == 1) return times(times(begin + end, 0.5F), last());
    return fused(begin, last(), times(spacing, static_cast<float>(sample)));
  }
};

struct Crops {
  int box_count;
  int batch;
  CropAxis y;
  CropAxis x;
  int channels;
  const void* boxes;  // float [box][top, left, bottom, right]
  const void* ids;    // int [box]: its image
  const void* data;   // float [box][y][x][channel]

  [[nodiscard]] DETSHIM_HD float edge(int box, int which) const {
    return element_at<float>(boxes, 4 * box + which);
  }

  // Negative if there is no such image.
  [[nodiscard]] DETSHIM_HD int image_of(int box) const {
    const int image = static_cast<const int*>(ids)[box];
    return image < batch ? image : -1;
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    visit(boxes, sizeof(float) * 4 * box_count);
    visit(ids, sizeof(int) * box_count);
    visit(data, sizeof(float) * box_count * y.crop * x.crop * channels);
  }
};

// A row is one corner of one sample. A nearest-neighbour sample has one corner.
struct CropImageRows : Crops {
  static constexpr std::string_view kName = "crop_image";
  template <class T>
  using Out = T;

  bool nearest;

  struct Corner {
    std::int64_t pixel;
    float y_weight;
    float x_weight;
  };

  [[nodiscard]] DETSHIM_HD int corners_log2() const { return nearest ? 0 : 2; }

  [[nodiscard]] DETSHIM_HD float position(const CropAxis& axis, int box, int first_edge, int sample) const {
    const float begin = edge(box, first_edge);
    const float end = edge(box, first_edge + 2);
    return axis.position(begin, end, times(end - begin, axis.last()) / axis.gaps(), sample);
  }

  [[nodiscard]] DETSHIM_HD Corner corner(std::int64_t row) const {
    const auto sample = static_cast<unsigned>(row >> corners_log2());
    const int box = sample / x.crop / y.crop;
    const int image = image_of(box);
    const float y_position = position(y, box, 0, sample / x.crop % y.crop);
    const float x_position = position(x, box, 1, sample % x.crop);
    if (image < 0 || !y.holds(y_position) || !x.holds(x_position)) return {kNoId, 0, 0};
    const Between down = Between::at(y_position);
    const Between across = Between::at(x_position);
    if (nearest) return {(image * y.size + down.nearest()) * x.size + across.nearest(), 1, 1};
    const bool is_lower = row & 2;
    const bool is_right = row & 1;
    return {(image * y.size + down.pixel(is_lower)) * x.size + across.pixel(is_right), down.weight(is_lower),
            across.weight(is_right)};
  }

  template <class T>
  [[nodiscard]] DETSHIM_HD std::int64_t id(std::int64_t row) const {
    return corner(row).pixel;
  }

  template <class T, int N>
  [[nodiscard]] DETSHIM_HD Pack<Accumulator<T>, N> load(std::int64_t row, std::int64_t column) const {
    const auto values = load_widened<float, N>(data, (row >> corners_log2()) * channels + column);
    const Corner at = corner(row);
    Pack<Accumulator<T>, N> terms;
    for (int i = 0; i < N; ++i) terms.at[i] = times(at.x_weight, times(at.y_weight, values.at[i]));
    return terms;
  }

  [[nodiscard]] bool is_aligned() const { return is_vector_aligned(data); }
};

// A column is a box's four edges, and a step is one value of its crop. T is the image's type.
struct CropBoxGradient : Crops {
  static constexpr std::string_view kName = "crop_box";
  static constexpr int kRun = 4;
  static constexpr int kOutputs = 4;
  template <class T>
  using Out = float;

  const void* image;

  // A sample along one axis, and how far it moves with the box's two edges.
  struct Sample {
    float position;
    float with_begin;
    float with_end;
  };

  [[nodiscard]] DETSHIM_HD Sample sample(const CropAxis& axis, int box, int first_edge, int index) const {
    const float begin = edge(box, first_edge);
    const float end = edge(box, first_edge + 2);
    const float pitch = axis.last() / axis.gaps();
    const float with_end =
        axis.crop == 1 ? times(0.5F, axis.last()) : times(static_cast<float>(index), pitch);
    return {axis.position(begin, end, times(end - begin, pitch), index), axis.last() - with_end, with_end};
  }

  [[nodiscard]] DETSHIM_HD static std::int64_t output(unsigned box, int i) {
    return std::int64_t{box} * kOutputs + i;
  }

  template <class T, class Add>
  DETSHIM_HD void add_terms(unsigned box, const Share& share, const Add& add) const {
    const int own_image = image_of(box);
    const unsigned steps = y.crop * x.crop * channels;
    share.for_each(own_image < 0 ? 0 : steps, [&](unsigned step) {
      const Sample row = sample(y, box, 0, step / channels / x.crop);
      const Sample column = sample(x, box, 1, step / channels % x.crop);
      if (!y.holds(row.position) || !x.holds(column.position)) return;
      const Between down = Between::at(row.position);
      const Between across = Between::at(column.position);
      float corner[2][2];
      for (int i = 0; i < 4; ++i) {
        const int pixel = (own_image * y.size + down.pixel(i / 2)) * x.size + across.pixel(i % 2);
        corner[i / 2][i % 2] = static_cast<float>(element_at<T>(image, pixel * channels + step % channels));
      }
      const float upstream = element_at<float>(data, box * steps + step);
      const auto blend = [&](const Between& at, float low, float high) {
        return times(upstream, fused(at.weight(false), low, times(at.weight(true), high)));
      };
      const float y_slope = blend(across, corner[1][0] - corner[0][0], corner[1][1] - corner[0][1]);
      const float x_slope = blend(down, corner[0][1] - corner[0][0], corner[1][1] - corner[1][0]);
      add(0, y_slope, row.with_begin);
      add(1, x_slope, column.with_begin);
      add(2, y_slope, row.with_end);
      add(3, x_slope, column.with_end);
    });
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    Crops::for_each_input<T>(visit);
    visit(image, sizeof(T) * batch * y.size * x.size * channels);
  }
};

}  // namespace detshim
