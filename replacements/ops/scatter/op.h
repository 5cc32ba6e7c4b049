// Stored rows whose ids take arithmetic: tuples of indices, or an index within the row's group.
#pragma once

#include <string_view>

#include "base/element.h"
#include "replacements/primitives/keys.h"

namespace detshim {

struct IndexedRows {
  static constexpr std::string_view kName = "indexed";
  static constexpr int kMaxRank = 8;
  static constexpr std::uint64_t kNoLimit = ~std::uint64_t{0};
  template <class T>
  using Out = T;

  std::int64_t rows = 0;
  std::int64_t width = 1;
  const void* data = nullptr;  // null: every value is 1
  bool negated = false;
  const void* indices = nullptr;  // [row][rank], into a row-major array of rows
  DType index = DType::i64;
  int rank = 1;
  std::uint64_t shape[kMaxRank] = {kNoLimit};
  // If not 0, each group of this many rows has its own stretch of the output. There are then under 2^31 rows.
  unsigned group_rows = 0;
  std::int64_t group_outputs = 0;

  template <class T = void>
  [[nodiscard]] DETSHIM_HD std::int64_t id(std::int64_t row) const {
    std::uint64_t id = index_at(indices, index, row * rank);
    bool is_inside = id < shape[0] || shape[0] == kNoLimit;
    for (int axis = 1; axis < rank; ++axis) {
      const std::uint64_t place = index_at(indices, index, row * rank + axis);
      is_inside = is_inside && place < shape[axis];
      id = id * shape[axis] + place;
    }
    if (group_rows != 0) id += static_cast<unsigned>(row) / group_rows * group_outputs;
    return is_inside ? static_cast<std::int64_t>(id) : kNoId;
  }

  template <class T, int N>
  [[nodiscard]] DETSHIM_HD Pack<Accumulator<T>, N> load(std::int64_t row, std::int64_t column) const {
    Pack<Accumulator<T>, N> values;
    for (auto& value : values.at) value = 1;
    if (data) values = load_widened<T, N>(data, row * width + column);
    for (auto& value : values.at) value = negated ? -value : value;
    return values;
  }

  [[nodiscard]] bool is_aligned() const { return is_vector_aligned(data); }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    visit(indices, rows * rank * size_of(index));
    visit(data, rows * width * sizeof(T));
  }
};

}  // namespace detshim
