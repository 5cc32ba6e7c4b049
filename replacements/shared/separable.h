// The gradient of an op that works along each of an image's one to three axes by itself, in any layout. Each
// pixel of the image gathers from the places in the result that read it. The op is an ImageAxis with:
//
//   kName                       the start of its kernels' names
//   readers<R>(pixel)           the places that read a pixel: a Span, or something like it
//   weight<R>(place, pixel)     worked out in R
//   typical_readers()
#pragma once

#include "replacements/primitives/column_sums.h"

namespace detshim {

struct ImageAxis {
  int size = 1;
  int resized = 1;
  int stride = 0;
  int data_stride = 0;
};

struct Span {
  int first;
  int last;

  [[nodiscard]] DETSHIM_HD int count() const { return last < first ? 0 : last + 1 - first; }
  [[nodiscard]] DETSHIM_HD int at(int i) const { return first + i; }
};

// A column is one pixel in a few channels, and a step is a row of the resized image.
template <class Axis>
struct SeparableGradient {
  static constexpr std::string_view kName = Axis::kName;
  static constexpr int kRun = 1;
  static constexpr int kOutputs = 8;
  template <class T>
  using Out = T;

  ImageAxis batch;
  ImageAxis channels;
  Axis z;
  Axis y;
  Axis x;
  const void* data;
  int data_length;
  bool is_flat;  // it has no third axis

  [[nodiscard]] DETSHIM_HD unsigned groups() const { return (channels.size + kOutputs - 1U) / kOutputs; }

  struct Column {
    int image;
    int channel;  // its first
    int channel_step;
    int z;
    int y;
    int x;
  };

  // Neighbouring columns lie side by side in memory.
  [[nodiscard]] DETSHIM_HD Column column_at(unsigned column) const {
    const auto take = [&column](unsigned count) {
      const unsigned rest = column / count;
      const unsigned taken = column - rest * count;
      column = rest;
      return static_cast<int>(taken);
    };
    const bool is_channels_last = channels.stride == 1;
    Column own{
        0, is_channels_last ? take(groups()) : 0, is_channels_last ? static_cast<int>(groups()) : 1, 0, 0, 0};
    own.x = take(x.size);
    own.y = take(y.size);
    own.z = z.size == 1 ? 0 : take(z.size);
    if (!is_channels_last) own.channel = take(groups()) * kOutputs;
    own.image = static_cast<int>(column);
    return own;
  }

  [[nodiscard]] DETSHIM_HD auto outputs(unsigned column) const {
    const Column own = column_at(column);
    const int pixel = own.image * batch.stride + own.z * z.stride + own.y * y.stride + own.x * x.stride;
    return [=, this](int i) -> std::int64_t {
      const int channel = own.channel + i * own.channel_step;
      return channel < channels.size ? pixel + channel * channels.stride : kNoId;
    };
  }

  [[nodiscard]] DETSHIM_HD std::int64_t output(unsigned column, int i) const { return outputs(column)(i); }

  template <class T, class Add>
  DETSHIM_HD void add_terms(unsigned column, const Share& share, const Add& add) const {
    using R = Accumulator<T>;
    const Column own = column_at(column);
    const auto deep = is_flat ? decltype(z.template readers<R>(0)){Span{0, 0}} : z.template readers<R>(own.z);
    const auto down = y.template readers<R>(own.y);
    const auto across = x.template readers<R>(own.x);
    // Channels beyond the last read the last one, and have no output.
    int starts[kOutputs];
    for (int i = 0; i < kOutputs; ++i) {
      const int channel = own.channel + i * own.channel_step;
      starts[i] = own.image * batch.data_stride +
                  (channel < channels.size ? channel : channels.size - 1) * channels.data_stride;
    }
    const int rows = down.count();
    share.for_each(deep.count() * rows, [&](int step) {
      const int layer = is_flat ? 0 : step / rows;
      const int row = down.at(step - layer * rows);
      R row_weight = y.template weight<R>(row, own.y);
      if (!is_flat) row_weight = times(row_weight, z.template weight<R>(deep.at(layer), own.z));
      const int line = deep.at(layer) * z.data_stride + row * y.data_stride;
      for (int reader = 0; reader < across.count(); ++reader) {
        const int place = across.at(reader);
        R values[kOutputs];
        for (int i = 0; i < kOutputs; ++i)
          values[i] = element_at<T>(data, starts[i] + line + place * x.data_stride);
        const R weight = times(row_weight, x.template weight<R>(place, own.x));
        for (int i = 0; i < kOutputs; ++i) add(i, weight, values[i]);
      }
    });
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    visit(data, sizeof(T) * data_length);
  }
};

}  // namespace detshim
