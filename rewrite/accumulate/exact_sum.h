// Additions of doubles that lose nothing.
#pragma once

#include "base/arithmetic.h"

namespace detshim::rewriter {

// What a + b loses to rounding, exactly. NaN if the sum is not finite.
DETSHIM_HD double rounding_error(double a, double b) {
  const double sum = Sum::combine(a, b);
  const double from_b = Sum::combine(sum, -a);
  return Sum::combine(Sum::combine(a, -Sum::combine(sum, -from_b)), Sum::combine(b, -from_b));
}

// The sum of at most N parts, rounded once. It so depends on neither their order nor how the sum was split.
template <int N>
class ExactSum {
 public:
  DETSHIM_HD void add(double part) {
    if (part == 0) return;
    if (part * 0 != 0) {
      not_finite_ += part;
      return;
    }
    int kept = 0;
    for (int i = 0; i < count_; ++i) {
      const double error = rounding_error(part, parts_[i]);
      part = Sum::combine(part, parts_[i]);
      if (error != 0) parts_[kept++] = error;
    }
    parts_[kept] = part;
    count_ = kept + 1;
  }

  [[nodiscard]] DETSHIM_HD double rounded() const {
    if (not_finite_ != 0) return not_finite_;
    double sum = 0;
    double error = 0;
    int left = count_;
    while (left > 0 && error == 0) {
      error = rounding_error(sum, parts_[--left]);
      sum = Sum::combine(sum, parts_[left]);
    }
    // What looked like a tie is none if the smaller parts pull the same way.
    const bool pulls = left > 0 && (error < 0) == (parts_[left - 1] < 0);
    return pulls && rounding_error(sum, 2 * error) == 0 ? Sum::combine(sum, 2 * error) : sum;
  }

 private:
  double parts_[N];  // they rise in size, and their bits do not overlap
  int count_ = 0;
  double not_finite_ = 0;
};

}  // namespace detshim::rewriter
