// The memory that a replacement works on, and how far two correct results for it can differ.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/dtype.h"

namespace detshim {

// Gives a host copy of GPU memory, which lasts until the terms have been listed. Null stays null.
using Fetch = std::function<const void*(const void* memory, std::int64_t bytes)>;

// What went into one output.
struct Load {
  double count = 0;
  double magnitude = 0;  // of the terms that can cancel
  double sum = 0;
  double peak = 0;  // the largest size of that sum, in the order of the list
};

struct Loads {
  std::vector<Load> of_output;
  double largest_term = 0;
  bool grows = false;  // to take in each output that gets a term

  void add(std::int64_t output, double term);

  // Adds term(i) for the `width` x `inner` elements of a row, unless the output has no row `id`.
  template <class Term>
  void add_row(std::int64_t id, std::int64_t width, std::int64_t inner, const Term& term) {
    if (id < 0 || (!grows && id >= std::ssize(of_output) / width)) return;
    for (std::int64_t i = 0; i < width * inner; ++i) add(id * width + i / inner, term(i));
  }
};

struct Footprint {
  DType dtype = DType::f32;  // a real type, unless it assigns
  void* out = nullptr;
  std::int64_t outputs = 0;
  std::function<void(const Fetch&, Loads&)> list_terms{};
  // For terms that are computed: how far one may be off, as a share of the largest.
  double term_error = 0;
  // Each term replaces the output, so the original has no one result where there are several.
  bool assigns = false;
  // What the output held does not count.
  bool overwrites = false;
  // The launch does not tell the output's size, so it is taken to end with the last one that has a term.
  bool is_open_ended = false;

  [[nodiscard]] Loads loads(const Fetch& fetch) const;
};

// Lists terms that lie in memory: element [row, column, i] goes to output ids[row] * width + column.
struct StoredTerms {
  DType dtype = DType::f32;
  std::int64_t rows = 1;
  std::int64_t width = 0;
  std::int64_t inner = 1;
  const void* terms = nullptr;  // null unless the elements are added as they are, and so can cancel
  const void* ids = nullptr;    // null: every id is 0
  DType index = DType::i64;

  void operator()(const Fetch& fetch, Loads& loads) const;
};

// The loads, and host copies of the output.
struct Snapshot {
  Loads loads;
  std::string before, replacement, original;
};

double epsilon_of(DType dtype);
double value_at(const void* array, DType dtype, std::int64_t index);

// Whether two sums of `load` differ by no more than their order explains, and `slack`.
bool agree_within_rounding(DType dtype, double ours, double theirs, Load load, double slack);

// Describes the difference, if rounding in another order cannot explain it.
std::optional<std::string> difference_beyond_rounding(const Footprint& footprint, const Snapshot& snapshot);

}  // namespace detshim
