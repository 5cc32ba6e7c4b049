// The terms of a strided tensor, whose ids come from another and choose a place along one axis of the output.
#pragma once

#include <string_view>

#include "replacements/primitives/keys.h"
#include "replacements/primitives/plane_sums.h"
#include "replacements/shared/strided_axes.h"

namespace detshim {

struct StridedTerms {
  std::uint64_t segments;
  double factor;
  const void* data;
  const void* indices;
  DType index;
  bool skips;  // a negative id, and `skipped`, then stand for no output
  bool wraps;  // a negative id counts from the end
  std::int64_t skipped;
  Place lengths;

  // Only bincount has narrow ids, and they are never negative.
  [[nodiscard]] DETSHIM_HD std::int64_t index_of(std::int64_t position) const {
    if (index == DType::i8) return static_cast<const std::uint8_t*>(indices)[position];
    if (index == DType::i16) return static_cast<const std::uint16_t*>(indices)[position];
    return index_at(indices, index, position);
  }

  [[nodiscard]] DETSHIM_HD std::int64_t segment_of(std::int64_t id) const {
    if (skips && (id < 0 || id == skipped)) return kNoId;
    if (wraps && id < 0) id += static_cast<std::int64_t>(segments);
    return is_in_bounds(id, segments) ? id : kNoId;
  }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    visit(indices, lengths.ids * size_of(index));
    visit(data, lengths.data * sizeof(T));
  }
};

// Places in the output count its rows.
struct StridedRows : StridedTerms {
  static constexpr std::string_view kName = "strided";
  template <class T>
  using Out = T;

  StridedAxes rows;
  std::int64_t segment_stride;
  bool aligned;

  template <class T>
  [[nodiscard]] DETSHIM_HD std::int64_t id(std::int64_t row) const {
    const Place place = rows.place_of(row);
    const std::int64_t segment = segment_of(index_of(place.ids));
    return segment == kNoId ? kNoId : place.out + segment * segment_stride;
  }

  template <class T, int N>
  [[nodiscard]] DETSHIM_HD Pack<Accumulator<T>, N> load(std::int64_t row, std::int64_t column) const {
    Pack<Accumulator<T>, N> values = load_widened<T, N>(data, rows.place_of(row).data + column);
    for (auto& value : values.at) value = times(value, static_cast<Accumulator<T>>(factor));
    return values;
  }

  [[nodiscard]] bool is_aligned() const { return aligned; }
};

// The steps are the axes along which the output stands still.
struct StridedPlanes : StridedTerms {
  static constexpr std::string_view kName = "strided_planes";
  static constexpr int kReads = 4;
  static constexpr bool kOftenLone = true;  // as from pooling windows that do not overlap

  StridedAxes planes;
  StridedAxes steps;

  template <class T>
  struct Inputs {
    std::int64_t id;
    T value;
  };

  [[nodiscard]] DETSHIM_HD Place plane(unsigned index) const { return planes.place_of(index); }

  template <class T>
  [[nodiscard]] DETSHIM_HD Inputs<T> read(const Place& plane, unsigned step) const {
    const Place place = steps.place_of(step);
    return {index_of(plane.ids + place.ids), static_cast<const T*>(data)[plane.data + place.data]};
  }

  template <class T, class Add>
  DETSHIM_HD void spread(const Inputs<T>& inputs, Cells /*cells*/, const Add& add) const {
    add(static_cast<int>(segment_of(inputs.id)),
        times(widen(inputs.value), static_cast<Accumulator<T>>(factor)));
  }
};

}  // namespace detshim
