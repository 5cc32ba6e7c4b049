// The gradients of reflection and replication padding.
#pragma once

#include "replacements/shared/separable.h"

namespace detshim {

struct PaddedAxis : ImageAxis {
  static constexpr std::string_view kName = "padding";

  int before = 0;  // negative if it crops
  bool reflects = false;

  // A run of places, and up to two mirror images.
  struct Readers {
    Span run;
    int mirrors = 0;
    int first_mirror = 0;
    int second_mirror = 0;

    [[nodiscard]] DETSHIM_HD int count() const { return run.count() + mirrors; }
    [[nodiscard]] DETSHIM_HD int at(int i) const {
      return i < run.count() ? run.at(i) : i == run.count() ? first_mirror : second_mirror;
    }
    DETSHIM_HD void add_mirror(int place, int places) {
      if (place < 0 || place >= places) return;
      first_mirror = mirrors++ == 0 ? place : first_mirror;
      second_mirror = place;
    }
  };

  template <class R>
  [[nodiscard]] DETSHIM_HD Readers readers(int pixel) const {
    const int own = pixel + before;
    const bool is_first = pixel == 0;
    const bool is_last = pixel == size - 1;
    Readers found{{own < 0 || (is_first && !reflects) ? 0 : own,
                   own >= resized || (is_last && !reflects) ? resized - 1 : own}};
    if (reflects && !is_first) found.add_mirror(before - pixel, resized);
    if (reflects && !is_last) found.add_mirror(own + 2 * (size - 1 - pixel), resized);
    return found;
  }

  template <class R>
  [[nodiscard]] DETSHIM_HD static R weight(int /*place*/, int /*pixel*/) {
    return 1;
  }

  [[nodiscard]] std::int64_t typical_readers() const { return ceil_div(resized, size); }
};

using PaddingGradient = SeparableGradient<PaddedAxis>;

}  // namespace detshim
