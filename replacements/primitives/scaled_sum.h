// A sum of floats or doubles that no order changes, in two words. The terms are gone through twice: first the
// largest exponent is found, and then each is rounded to a multiple of 2^-30 of that binade (2^-62 for
// doubles) and added as an integer. A lone term so comes out unchanged. Changing this changes results: see
// CHANGELOG.md.
#pragma once

#include <limits>
#include <type_traits>

#include "base/arithmetic.h"

namespace detshim {

// `high` holds the exponent, and below it the carries out of `low`. Both are 0 while there are no terms.
template <class A>
struct alignas(2 * sizeof(A)) ScaledSum {
  using Word = std::conditional_t<sizeof(A) == 4, unsigned, unsigned long long>;
  using Signed = std::make_signed_t<Word>;
  static constexpr int kCarryBits = std::numeric_limits<A>::digits;
  static constexpr std::int64_t kMaxTerms = std::int64_t{1} << 24;

  Word low;
  Word high;

  // A sum starts as the largest of its terms' marks.
  DETSHIM_HD static Word mark(A term) {
    const Word exponent = same_bits<Word>(term) << 1 >> kCarryBits;
    return (exponent > 0 ? exponent : 1) << kCarryBits | kNoCarries;
  }

  DETSHIM_HD static bool is_finite(Word high) { return high >> kCarryBits != kTopExponent; }

  // A sum that is not finite ORs these into `low`. A NaN counts as both infinities.
  DETSHIM_HD static Word infinities(A term) { return (term < INFINITY ? 0 : 1) | (term > -INFINITY ? 0 : 2); }

  DETSHIM_HD static Signed units(A term, Word high) {
    const A scaled = times(times(term, power(kTopExponent - (high >> kCarryBits))), kUnitsInOne);
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(A) == 4)
      return __float2int_rn(scaled);
    else
      return __double2ll_rn(scaled);
#else
    return static_cast<Signed>(std::llrint(scaled));
#endif
  }

  // What to add to `high` after adding `units` to `old_low`.
  DETSHIM_HD static Word carry(Word old_low, Signed units) {
    return (old_low + static_cast<Word>(units) < old_low ? 1 : 0) - (units < 0 ? Word{1} : 0);
  }

  [[nodiscard]] DETSHIM_HD A total() const {
    if (!is_finite(high)) return low == 1 ? INFINITY : low == 2 ? -INFINITY : NAN;
    const auto rest = static_cast<Signed>(low);
    const auto carries = static_cast<Signed>((high & (2 * kNoCarries - 1)) - kNoCarries) + (rest < 0 ? 1 : 0);
    const auto all =
        static_cast<A>(fused(static_cast<double>(carries), 8.0 * kUnitsInOne, static_cast<double>(rest)));
    return times(times(all, A{0.5} / kUnitsInOne), power(high >> kCarryBits));
  }

 private:
  static constexpr Word kTopExponent = ~Word{0} >> kCarryBits;
  static constexpr Word kNoCarries = Word{1} << (kCarryBits - 1);
  static constexpr A kUnitsInOne = static_cast<A>(Word{1} << (8 * sizeof(A) - 3));

  DETSHIM_HD static A power(Word exponent) { return same_bits<A>(exponent << (kCarryBits - 1)); }
};

}  // namespace detshim
