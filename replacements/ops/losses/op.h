// PyTorch's loss for images of class scores, and the labels' part of its CTC gradient.
#pragma once

#include "replacements/primitives/column_sums.h"
#include "replacements/primitives/plane_sums.h"

namespace detshim {

// One sum, whose steps are the pixels of all images.
struct PixelLoss {
  static constexpr std::string_view kName = "pixel_loss";
  static constexpr int kRun = 1;
  static constexpr int kOutputs = 1;
  template <class T>
  using Out = T;

  unsigned steps;
  unsigned pixels;  // in an image
  unsigned classes;
  std::int64_t skipped;  // a label
  const void* labels;
  const void* weights;  // null: all are 1
  const void* data;     // null: the weights themselves are summed

  [[nodiscard]] DETSHIM_HD static std::int64_t output(unsigned /*column*/, int /*i*/) { return 0; }

  template <class T, class Add>
  DETSHIM_HD void add_terms(unsigned /*column*/, const Share& share, const Add& add) const {
    share.for_each(steps, [&](unsigned step) {
      const std::int64_t label = index_at(labels, DType::i64, step);
      if (label == skipped || !is_in_bounds(label, classes)) return;
      const std::int64_t score = (std::int64_t{step / pixels} * classes + label) * pixels + step % pixels;
      add(0, data ? -element_at<T>(data, score) : 1, weights ? element_at<T>(weights, label) : 1);
    });
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    visit(labels, sizeof(std::int64_t) * steps);
    visit(weights, sizeof(T) * classes);
    visit(data, sizeof(T) * steps * classes);
  }
};

// A plane is one moment of one sequence, its cells are the classes, and a step is a label. The forward and
// backward variables are contiguous, [sequence][moment][state], and label i is state 2i + 1.
struct CtcLabelGradient {
  static constexpr std::string_view kName = "ctc_labels";
  static constexpr int kReads = 1;

  unsigned batch, moments, classes, states;
  std::int64_t moment_stride, sequence_stride, class_stride;  // of the scores
  std::int64_t label_stride, data_stride;
  DType index;
  bool zeroes_infinity;
  const void *lengths, *label_lengths, *label_starts, *labels;
  const void *scores, *forward, *backward, *losses, *data;

  struct Plane {
    std::int64_t out;
    unsigned moment;
    unsigned sequence;
  };
  template <class T>
  struct Term {
    int label;
    Accumulator<T> value;
  };

  [[nodiscard]] DETSHIM_HD Plane plane(unsigned index) const {
    return {std::int64_t{index} * classes, index / batch, index % batch};
  }

  template <class T>
  [[nodiscard]] DETSHIM_HD Term<T> read(const Plane& plane, unsigned step) const {
    const auto own = [&](const void* array) { return index_at(array, DType::i64, plane.sequence); };
    const auto loss = element_at<T>(losses, plane.sequence);
    if (plane.moment >= own(lengths) || step >= own(label_lengths) || (zeroes_infinity && loss == INFINITY))
      return {-1, 0};
    const std::int64_t label = index_at(labels, index, own(label_starts) + step * label_stride);
    if (!is_in_bounds(label, classes)) return {-1, 0};
    const std::int64_t state =
        (std::int64_t{plane.sequence} * moments + plane.moment) * states + step + step + 1;
    const auto score = element_at<T>(
        scores, plane.moment * moment_stride + plane.sequence * sequence_stride + label * class_stride);
    return {static_cast<int>(label),
            times(-exponential(element_at<T>(forward, state) + element_at<T>(backward, state) + loss - score),
                  element_at<T>(data, plane.sequence * data_stride))};
  }

  template <class T, class Add>
  DETSHIM_HD void spread(const Term<T>& term, Cells /*cells*/, const Add& add) const {
    add(term.label, term.value);
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    for (const void** array : {&lengths, &label_lengths, &label_starts})
      visit(*array, sizeof(std::int64_t) * batch);
    std::int64_t end = 0;
    for (unsigned i = 0; i < batch; ++i) {
      const std::int64_t count = index_at(label_lengths, DType::i64, i);
      const std::int64_t last = index_at(label_starts, DType::i64, i) + (count - 1) * label_stride;
      if (count > 0 && last >= end) end = last + 1;
    }
    visit(labels, end * size_of(index));
    visit(scores, sizeof(T) * ((moments - 1) * moment_stride + (batch - 1) * sequence_stride +
                               (classes - 1) * class_stride + 1));
    for (const void** array : {&forward, &backward}) visit(*array, sizeof(T) * batch * moments * states);
    visit(losses, sizeof(T) * batch);
    visit(data, sizeof(T) * ((batch - 1) * data_stride + 1));
  }
};

}  // namespace detshim
