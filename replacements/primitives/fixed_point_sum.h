// A sum of floats that no order changes. The terms are rounded to whole multiples of 2^-36 of the largest
// one's binade and added as integers. Each term so loses far less than one float addition to the largest
// would. Changing a number in this file changes results: see CHANGELOG.md.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/arithmetic.h"

namespace detshim::fixed_point {

// Two signed 32-bit limbs, because shared memory has no native 64-bit add. A term puts at most 2^18 in each,
// so they never carry.
inline constexpr int kMaxTerms = 4096;
inline constexpr int kLowBits = 19;

struct Limbs {
  std::int32_t high = 0;
  std::int32_t low = 0;

  DETSHIM_HD void operator+=(Limbs other) {
    high += other.high;
    low += other.low;
  }
};

// A scale is the bits of a power of two, or of infinity. A sum's scale is the largest of its terms' scales.
inline constexpr std::int32_t kNoTerms = 0;
inline constexpr std::int32_t kLeastScale = 0x00800000;
inline constexpr std::int32_t kNotFinite = 0x7f800000;

DETSHIM_HD std::int32_t scale_of(float term) {
  const std::int32_t exponent = same_bits<std::int32_t>(term) & kNotFinite;
  return exponent > kLeastScale ? exponent : kLeastScale;
}

DETSHIM_HD Limbs to_limbs(float term, std::int32_t scale) {
  // The limbs then count the infinities of each sign, and a NaN as one of each.
  if (scale == kNotFinite) return {term < INFINITY ? 0 : 1, term > -INFINITY ? 0 : 1};
  // Adding one of these rounds to a multiple of its last place, and leaves that multiple in its low bits.
  constexpr float kHighRounder = 0x1.8p7F;
  constexpr float kLowRounder = kHighRounder / (1 << kLowBits);
  const auto factor = same_bits<float>(kNotFinite - scale);  // takes the scale to 2
  const float high = std::fma(term, factor, kHighRounder);
  const float low = std::fma(term, factor, kHighRounder - high) + kLowRounder;
  return {same_bits<std::int32_t>(high) - same_bits<std::int32_t>(kHighRounder),
          same_bits<std::int32_t>(low) - same_bits<std::int32_t>(kLowRounder)};
}

// Rounds once, to nearest.
DETSHIM_HD float to_float(Limbs sum, std::int32_t scale) {
  if (scale == kNotFinite) return sum.high == 0 ? -INFINITY : sum.low == 0 ? INFINITY : NAN;
  const std::int64_t units = std::int64_t{sum.high} * (1 << kLowBits) + sum.low;
  return static_cast<float>(units) * 0x1p-36F * same_bits<float>(scale);
}

}  // namespace detshim::fixed_point
