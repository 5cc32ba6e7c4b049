// What DETSHIM_VERIFY takes for rounding.
#include "runtime/footprint.h"

#include <boost/test/unit_test.hpp>
#include <numeric>
#include <random>

namespace detshim::test {
namespace {

std::string bytes_of(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

const void* in_place(const void* memory, std::int64_t) { return memory; }

bool differs(const std::vector<float>& terms, float replacement, float original, float before = 0) {
  const Footprint footprint{
      .outputs = 1, .list_terms = StoredTerms{.rows = std::ssize(terms), .width = 1, .terms = terms.data()}};
  return difference_beyond_rounding(footprint, {footprint.loads(in_place), bytes_of({before}),
                                                bytes_of({replacement}), bytes_of({original})})
      .has_value();
}

}  // namespace

BOOST_AUTO_TEST_CASE(another_order_passes_even_when_terms_cancel_or_errors_pile_up) {
  std::mt19937 generator(1);
  std::vector<float> cancelling(100'000);
  for (std::size_t i = 0; i < cancelling.size(); i += 2)
    cancelling[i + 1] = -(cancelling[i] = std::normal_distribution<float>()(generator));
  std::ranges::sort(cancelling);
  for (const auto& terms : {cancelling, std::vector(1'000'000, 0.1F)}) {
    const auto exact = static_cast<float>(std::accumulate(terms.begin(), terms.end(), 0.0));
    const float in_order = std::accumulate(terms.begin(), terms.end(), 0.0F);
    BOOST_TEST((in_order != exact && !differs(terms, exact, in_order)));
  }
}

BOOST_AUTO_TEST_CASE(so_do_equal_steps_that_bring_a_value_near_zero) {
  for (int step = 1; step <= 100; ++step) {
    const float term = -3e-4F + 1e-8F * static_cast<float>(step);
    std::vector terms(1200, term);
    const auto exact = static_cast<float>(0.36F + 1200.0 * term);
    const float in_order = std::accumulate(terms.begin(), terms.end(), 0.36F);
    BOOST_TEST((!differs(terms, exact, in_order, 0.36F) && differs(terms, exact, in_order + term, 0.36F)));
    terms.insert(terms.begin(), 0.36F);
    BOOST_TEST(!differs(terms, exact, in_order));
  }
}

BOOST_AUTO_TEST_CASE(a_small_change_of_meaning_does_not) {
  const std::vector terms(100, 1.0F);
  BOOST_TEST((differs(terms, 100, 100.01F) && differs(terms, 100, NAN) && differs(terms, INFINITY, 100)));
  BOOST_TEST(!differs(terms, NAN, NAN));
}

BOOST_AUTO_TEST_CASE(an_assignment_must_be_exact_unless_its_index_repeats) {
  const std::vector<std::int64_t> ids{0, 0, 1};
  const Footprint footprint{
      .outputs = 3, .list_terms = StoredTerms{.rows = 3, .width = 1, .ids = ids.data()}, .assigns = true};
  const auto differs_from = [&](const std::vector<float>& original) {
    return difference_beyond_rounding(
               footprint, {footprint.loads(in_place), "", bytes_of({1, 2, 3}), bytes_of(original)})
        .has_value();
  };
  BOOST_TEST((!differs_from({9, 2, 3}) && differs_from({1, 2.0000002F, 3}) && differs_from({1, 2, 0})));
}

}  // namespace detshim::test
