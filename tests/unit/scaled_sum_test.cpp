#include "replacements/primitives/scaled_sum.h"

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <random>

namespace detshim::test {
namespace {

// The two passes, as the kernels make them.
template <class A>
A scaled_sum(const std::vector<A>& terms) {
  using Sum = ScaledSum<A>;
  Sum sum{};
  for (const A term : terms) sum.high = std::max(sum.high, Sum::mark(term));
  for (const A term : terms) {
    if (!Sum::is_finite(sum.high)) {
      sum.low |= Sum::infinities(term);
      continue;
    }
    const auto units = Sum::units(term, sum.high);
    sum.high += Sum::carry(sum.low, units);
    sum.low += units;
  }
  return sum.total();
}

using Reals = std::tuple<float, double>;

}  // namespace

BOOST_AUTO_TEST_SUITE(scaled_sums)

BOOST_AUTO_TEST_CASE_TEMPLATE(no_order_changes_a_sum_and_it_is_close_to_the_exact_one, A, Reals) {
  std::mt19937 generator(1);
  for (const A mean : {0, 5, -5}) {
    std::normal_distribution<A> normal(mean);
    std::vector<A> terms(50'000);
    long double exact = 0;
    for (A& term : terms) exact += term = normal(generator);
    const A total = scaled_sum(terms);
    BOOST_TEST(std::fabs(total - exact) <= (std::fabs(exact) + 300) * 8 * std::numeric_limits<A>::epsilon());
    std::ranges::sort(terms);
    BOOST_TEST(scaled_sum(terms) == total);
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(lone_terms_and_infinities_come_out_as_in_a_plain_sum, A, Reals) {
  using Limits = std::numeric_limits<A>;
  for (const A term :
       {A{0}, A{1} / 3, Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity()}) {
    BOOST_TEST(scaled_sum<A>({term}) == term);
    BOOST_TEST(scaled_sum<A>({-term, 0}) == -term);
  }
  BOOST_TEST(scaled_sum<A>({Limits::max(), Limits::max()}) == Limits::infinity());
  BOOST_TEST(std::isnan(scaled_sum<A>({Limits::infinity(), 1, -Limits::infinity()})));
  BOOST_TEST(std::isnan(scaled_sum<A>({1, Limits::quiet_NaN()})));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
