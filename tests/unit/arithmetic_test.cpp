// The parts of the replacements that also run on the host.
#include <boost/test/unit_test.hpp>
#include <random>
#include <ranges>

#include "replacements/primitives/keys.h"
#include "replacements/primitives/reduction_tree.h"
#include "replacements/primitives/scatter_add.h"
#include "tests/support/convolution_case.h"

namespace detshim::test {
namespace {

// The tree as the kernels see it: level by level, with the identity in the other keys' places.
float reduce_by_levels(const ReductionTree& tree, std::vector<float> values) {
  for (int depth = 0; depth < tree.depth; ++depth) {
    const TreeLevel& level = tree.levels[depth];
    for (const int log2 : {level.leaf_log2, level.leaves_log2()}) {
      std::vector<float> nodes(ceil_div(std::ssize(values), 1 << log2), -0.0F);
      for (std::size_t i = 0; i < values.size(); ++i) nodes[i >> log2] += values[i];
      values = nodes;
    }
    std::vector<float> edges(2 * values.size(), -0.0F);
    for (std::size_t block = 0; block < values.size(); ++block) edges[2 * block] = values[block];
    values = edges;
  }
  return values[0];
}

float fixed_point_sum(const std::vector<float>& terms) {
  const std::int32_t scale = fixed_point::scale_of(std::ranges::max(terms, {}, fixed_point::scale_of));
  fixed_point::Limbs sum;
  for (const float term : terms) sum += fixed_point::to_limbs(term, scale);
  return fixed_point::to_float(sum, scale);
}

template <ConvDirection kDirection>
std::vector<double> multiply(const ConvGeometry& geometry,
                             const std::array<std::vector<double>, 3>& tensors) {
  const auto& left = tensors[kDirection == ConvDirection::data_gradient ? 2 : 0];
  const auto& right = tensors[kDirection == ConvDirection::filter_gradient ? 2 : 1];
  std::vector<double> result(tensors[result_of(kDirection)].size());
  for (int group = 0; group < geometry.groups(); ++group) {
    const ConvProduct<kDirection> product(geometry, group);
    for (std::int64_t i = 0; i < product.rows() * product.terms(); ++i) {
      const ConvSite row = product.row(i / product.terms());
      const ConvSite term = product.term(i % product.terms());
      const std::int64_t from = product.left(row, term);
      for (int column = 0; column < product.columns() && from != ConvGeometry::kOutside; ++column) {
        result.at(product.result(row, column)) += left.at(from) * right.at(product.right(term, column));
      }
    }
  }
  return result;
}

template <ConvDirection kDirection>
void check_direction(const ConvCase& c) {
  BOOST_TEST_INFO_SCOPE(c << ", direction " << static_cast<int>(kDirection));
  std::mt19937 generator(1);
  std::array<std::vector<double>, 3> tensors;
  for (int i = 0; i < 3; ++i) {
    // Small whole numbers add up exactly in any order.
    for (std::size_t j = 0; j < c.elements(i); ++j)
      tensors[i].push_back(static_cast<double>(generator() % 19) - 9);
  }
  const ConvGeometry geometry = cudnn::geometry_of(kDirection, c.shape(cudnn::kDouble)).value();
  BOOST_TEST((multiply<kDirection>(geometry, tensors) == reference(c, kDirection, tensors, 1, 0)));
}

}  // namespace

BOOST_AUTO_TEST_CASE(every_tree_ends_in_one_block_within_the_level_limit) {
  for (int rows = 1; rows <= kMaxTreeRows;
       rows = rows < kMaxTreeRows ? std::min(rows * 5 / 4 + 1, kMaxTreeRows) : rows + 1) {
    for (const std::int64_t width : {1L, 2L, 3L, 4L, 8L, 17L, 64L, 128L, 1000L, 1L << 33}) {
      const ReductionTree tree = plan_tree(rows, width, 4);
      BOOST_TEST((tree.depth <= kMaxTreeLevels && tree.levels[tree.depth - 1].blocks() == 1));
    }
  }
}

BOOST_AUTO_TEST_CASE(walking_a_tree_gives_the_bits_of_reducing_it_and_is_close_to_float64) {
  std::mt19937 generator(1);
  for (const auto& [rows, width] : {std::pair(5, 1), {3000, 64}, {100'000, 1}, {1'000'000, 128}}) {
    const ReductionTree tree = plan_tree(rows, width, 4);
    std::vector<float> values(rows, -0.0F);
    TreeWalker<float, Sum> walker(tree);
    double exact = 0;
    for (int position = rows / 7; position < rows - rows / 5; ++position) {
      exact += values[position] = std::uniform_real_distribution<float>()(generator);
      walker.push(position, values[position]);
    }
    const float sum = walker.finish();
    BOOST_TEST(sum == reduce_by_levels(tree, values));
    BOOST_TEST(std::fabs(sum / exact - 1) < 1e-6);
  }
}

BOOST_AUTO_TEST_CASE(a_fixed_point_sum_is_float64_rounded_once_at_every_magnitude) {
  std::mt19937 generator(1);
  std::normal_distribution<float> normal;
  for (int exponent = -152; exponent < 115; ++exponent) {
    std::vector<float> terms(1 + generator() % fixed_point::kMaxTerms);
    double exact = 0;
    for (float& term : terms) exact += term = std::ldexp(normal(generator), exponent);
    const double cut_off = std::ldexp(static_cast<double>(terms.size()), exponent + 2 - 37);
    BOOST_TEST(std::fabs(fixed_point_sum(terms) - exact) <= std::fabs(exact) * 0x1p-24 + cut_off);
    BOOST_TEST(fixed_point_sum({terms[0]}) == terms[0]);
  }
}

BOOST_AUTO_TEST_CASE(fixed_point_limbs_hold_the_most_terms_of_the_largest_size) {
  for (const float term : {0x1.fffffep0F, -0x1.fffffep0F}) {
    BOOST_TEST(fixed_point_sum(std::vector(fixed_point::kMaxTerms, term)) == term * fixed_point::kMaxTerms);
  }
  std::vector full_low_limbs(fixed_point::kMaxTerms, 0x1p-18F);
  full_low_limbs[0] = 1;
  full_low_limbs[1] = -1;
  BOOST_TEST(fixed_point_sum(full_low_limbs) == 0x1p-18F * (fixed_point::kMaxTerms - 2));
}

BOOST_AUTO_TEST_CASE(a_fixed_point_sum_treats_nan_and_infinity_as_addition_does) {
  constexpr float kMax = std::numeric_limits<float>::max();
  BOOST_TEST(fixed_point_sum({INFINITY, -kMax, INFINITY}) == INFINITY);
  BOOST_TEST(fixed_point_sum({1, -INFINITY}) == -INFINITY);
  BOOST_TEST(fixed_point_sum({kMax, kMax}) == INFINITY);
  BOOST_TEST(fixed_point_sum({kMax, kMax, -kMax}) == kMax);
  BOOST_TEST(std::isnan(fixed_point_sum({INFINITY, -INFINITY})));
  BOOST_TEST(std::isnan(fixed_point_sum({-NAN, 1})));
}

BOOST_AUTO_TEST_CASE(every_output_has_a_slot_of_its_own_in_one_bucket) {
  for (int log2 = 0; log2 <= scatter::kMaxBucketsLog2; ++log2) {
    const scatter::Buckets buckets{log2};
    const std::uint32_t outputs = (scatter::kSlots << log2) - 3;
    std::uint32_t found = 0;
    for (std::uint32_t output = 0; output < outputs; ++output) {
      const std::uint32_t slot = buckets.slot_of(output);
      found += slot < scatter::kSlots && buckets.output_at(buckets.bucket_of(output), slot) == output ? 1 : 0;
    }
    BOOST_TEST(found == outputs);
  }
}

BOOST_AUTO_TEST_CASE(dividing_by_a_width_is_exact_to_the_end_of_a_batch) {
  constexpr int kEnd = scatter::kTile * scatter::kMaxTiles;
  for (int width = 1; width <= scatter::Width::kMax; ++width) {
    const auto is_exact = [width](int element) {
      return scatter::Width::of(width).divide(element) == element / width;
    };
    BOOST_TEST(std::ranges::all_of(std::views::iota(kEnd - 2 * width, kEnd), is_exact), width);
  }
}

BOOST_AUTO_TEST_CASE(ids_outside_the_window_have_no_key) {
  const std::array<std::int64_t, 6> ids{-1, 99, 100, 109, 110, (std::int64_t{1} << 32) + 100};
  const Keys keys{ids.data(), Keys::Form::int64, 100, 10};
  const std::array<std::uint32_t, 7> expected{kNoKey, kNoKey, 0, 9, kNoKey, kNoKey, kNoKey};
  for (int i = 0; i < 7; ++i) BOOST_TEST(keys.key(i, 6) == expected[i]);
}

BOOST_AUTO_TEST_CASE(convolution_indices_agree_with_plain_loops) {
  for (const ConvCase& c : convolution_cases()) {
    check_direction<ConvDirection::forward>(c);
    check_direction<ConvDirection::data_gradient>(c);
    check_direction<ConvDirection::filter_gradient>(c);
  }
}

BOOST_AUTO_TEST_CASE(convolutions_without_a_kernel_are_turned_down) {
  const auto accepts = [](const auto& change) {
    cudnn::ConvolutionShape shape = convolution_cases()[2].shape(cudnn::kFloat);
    change(shape);
    return cudnn::geometry_of(ConvDirection::forward, shape).has_value();
  };
  BOOST_TEST(accepts([](auto&) {}));
  BOOST_TEST(!accepts([](auto& shape) { shape.w.data_type = cudnn::kHalf; }));
  BOOST_TEST(!accepts([](auto& shape) { shape.x.sizes[1] = 7; }));
  BOOST_TEST(!accepts([](auto& shape) { shape.x.sizes.push_back(1); }));
  BOOST_TEST(!accepts([](auto& shape) { shape.strides[0] = 0; }));
}

}  // namespace detshim::test
