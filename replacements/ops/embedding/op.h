// The gradient of an embedding, from ids that PyTorch has sorted.
#pragma once

#include <string_view>

#include "base/element.h"
#include "replacements/primitives/keys.h"

namespace detshim {

struct EmbeddingRows {
  static constexpr std::string_view kName = "embedding";
  static constexpr bool kIsSorted = true;
  template <class T>
  using Out = Accumulator<T>;

  std::int64_t rows;
  std::int64_t width;
  std::int64_t skipped;  // an id
  DType index;
  const void* ids;
  const void* sources;  // [row]: its row of `data`
  const void* counts;   // [row]: what to divide it by, or null
  const void* data;

  template <class T>
  [[nodiscard]] DETSHIM_HD std::int64_t id(std::int64_t row) const {
    return index_at(ids, index, row);
  }

  template <class T, int N>
  [[nodiscard]] DETSHIM_HD Pack<Accumulator<T>, N> load(std::int64_t row, std::int64_t column) const {
    using A = Accumulator<T>;
    Pack<A, N> values = load_widened<T, N>(data, index_at(sources, index, row) * width + column);
    const A share = counts ? 1 / static_cast<A>(index_at(counts, index, row)) : 1;
    const bool is_skipped = id<T>(row) == skipped;
    for (A& value : values.at) value = is_skipped ? 0 : times(value, share);
    return values;
  }

  [[nodiscard]] bool is_aligned() const { return is_vector_aligned(data); }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    for (const void** array : {&ids, &sources, &counts}) visit(*array, rows * size_of(index));
    visit(data, rows * width * sizeof(T));
  }
};

}  // namespace detshim
