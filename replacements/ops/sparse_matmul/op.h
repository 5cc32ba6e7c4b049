// A sparse matrix times a dense one: each entry adds a multiple of a dense row to an output row.
#pragma once

#include <string_view>

#include "base/element.h"
#include "replacements/primitives/keys.h"

namespace detshim {

// T is the real type. A complex number is two columns.
struct SparseProductRows {
  static constexpr std::string_view kName = "sparse_product";
  template <class T>
  using Out = Accumulator<T>;

  int entries;
  const void* indices;  // [entry][2], in any order
  DType index;
  const void* values;
  const void* dense;
  int dense_rows;
  int dense_columns;
  bool adjoint_sparse;
  bool adjoint_dense;
  bool is_complex;

  template <class T>
  [[nodiscard]] DETSHIM_HD std::int64_t id(std::int64_t entry) const {
    return index_at(indices, index, 2 * entry + (adjoint_sparse ? 1 : 0));
  }

  template <class T, int N>
  [[nodiscard]] DETSHIM_HD Pack<Out<T>, N> load(std::int64_t entry, std::int64_t column) const {
    const std::int64_t inner = index_at(indices, index, 2 * entry + (adjoint_sparse ? 0 : 1));
    Pack<Out<T>, N> terms;
    if (inner < 0 || inner >= (adjoint_dense ? dense_columns : dense_rows)) {
      // This is how the original shows a bad index.
      for (auto& term : terms.at) term = NAN;
    } else if (is_complex) {
      for (int i = 0; i < N; ++i)
        terms.at[i] = complex_part<T>(entry, place(inner, (column + i) / 2), (column + i) % 2);
    } else {
      if (adjoint_dense) {
        for (int i = 0; i < N; ++i) terms.at[i] = element_at<T>(dense, place(inner, column + i));
      } else {
        terms = load_widened<T, N>(dense, place(inner, column));
      }
      for (auto& term : terms.at) term = times(element_at<T>(values, entry), term);
    }
    return terms;
  }

  [[nodiscard]] bool is_aligned() const { return is_vector_aligned(dense); }

  template <class T, class Visit>
  void for_each_input(const Visit& visit) {
    const std::int64_t bytes = sizeof(T) * (is_complex ? 2 : 1);
    visit(indices, std::int64_t{2} * entries * size_of(index));
    visit(values, bytes * entries);
    visit(dense, bytes * dense_rows * dense_columns);
  }

  [[nodiscard]] DETSHIM_HD std::int64_t place(std::int64_t inner, std::int64_t column) const {
    return adjoint_dense ? column * dense_columns + inner : inner * dense_columns + column;
  }

  template <class T>
  [[nodiscard]] DETSHIM_HD Out<T> complex_part(std::int64_t entry, std::int64_t at, bool imaginary) const {
    const Out<T> a = element_at<T>(values, 2 * entry);
    const Out<T> b = element_at<T>(values, 2 * entry + 1) * (adjoint_sparse ? -1 : 1);
    const Out<T> c = element_at<T>(dense, 2 * at);
    const Out<T> d = element_at<T>(dense, 2 * at + 1) * (adjoint_dense ? -1 : 1);
    return imaginary ? fused(a, d, times(b, c)) : fused(a, c, -times(b, d));
  }
};

}  // namespace detshim
