// PyTorch's kernels' arguments, read by the built-in signatures, and their index arithmetic on the host.
#include <boost/test/unit_test.hpp>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "replacements/replacements.h"
#include "replacements/specs.h"

namespace detshim::test {
namespace {

using Numbers = std::vector<std::int64_t>;

template <class... Values>
std::string bytes_of(const Values&... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof(values)),
   ...);  // NOLINT(bugprone-sizeof-expression)
  return bytes;
}

template <class Number>
std::string padded(const Numbers& numbers, std::size_t count) {
  std::string bytes;
  for (const std::int64_t number : numbers) bytes += bytes_of(static_cast<Number>(number));
  bytes.resize(count * sizeof(Number));
  return bytes;
}

std::string tensor_info(const void* data, const Numbers& sizes, const Numbers& strides) {
  return bytes_of(data) + padded<int>(sizes, 25) + padded<int>(strides, 25) + bytes_of(std::ssize(sizes));
}

std::string accessor(const void* data, const Numbers& sizes, const Numbers& strides) {
  return bytes_of(data) + padded<std::int64_t>(sizes, sizes.size()) +
         padded<std::int64_t>(strides, sizes.size());
}

// The sum of the sizes of each output's terms.
std::vector<double> magnitudes(const std::string& kernel, const std::vector<std::string>& parameters,
                               const LaunchShape& shape = {}) {
  static const Database database(all_replacements());
  std::vector<std::size_t> sizes;
  std::vector<const void*> values;
  for (const std::string& parameter : parameters) {
    sizes.push_back(parameter.size());
    values.push_back(parameter.data());
  }
  const Match match = database.match("void at::native::" + kernel, sizes);
  BOOST_REQUIRE(match.remedy == Remedy::redirect);
  const Plan plan = plan_replacement({match, sizes, values, shape});
  std::vector<double> sums;
  for (const Load& load :
       plan.footprints.at(0).loads([](const void* memory, std::int64_t) { return memory; }).of_output)
    sums.push_back(load.magnitude);
  return sums;
}

std::vector<double> counting(std::size_t count) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

double keys_cubic(double x, double a) {
  return x < 1   ? (a + 2) * x * x * x - (a + 3) * x * x + 1
         : x < 2 ? a * (x * x * x - 5 * x * x + 8 * x - 4)
                 : 0;
}

// The forward pass along one axis: each place's weight for each pixel.
std::vector<std::vector<double>> weights(int size, int resized, double scale, bool is_cubic, bool is_smooth) {
  std::vector all(resized, std::vector<double>(size));
  for (int place = 0; place < resized; ++place) {
    const double at = scale * (place + 0.5) - 0.5;
    for (int tap = is_smooth ? 0 : -4; tap < (is_smooth ? size : size + 4); ++tap) {
      const double x = std::fabs(tap - at) / (is_smooth ? std::max(scale, 1.0) : 1);
      all[place][std::clamp(tap, 0, size - 1)] +=
          is_cubic ? keys_cubic(x, is_smooth ? -0.5 : -0.75) : std::max(1 - x, 0.0);
    }
    const double total = std::reduce(all[place].begin(), all[place].end());
    for (double& weight : all[place]) weight /= total;
  }
  return all;
}

const std::string kIndexAdd =
    "indexFuncLargeIndex<double, long, unsigned int, 3, 2, -2, true, "
    "at::native::ReduceAdd>(at::cuda::detail::TensorInfo<double, unsigned int>, ...)";
const std::string kScatterAdd =
    "_scatter_gather_elementwise_kernel<128, 8, at::native::_cuda_scatter_gather_internal_kernel<true, "
    "double, long>::operator()<at::native::ReduceAdd>(...)";

}  // namespace

BOOST_AUTO_TEST_SUITE(pytorch)

// The output is [4][2][3], with a gap after each last axis. The data's last two axes are merged.
BOOST_AUTO_TEST_CASE(index_add_follows_tensors_whose_axes_are_merged_differently) {
  const Numbers ids{3, -1, 0, -1, 3};
  const std::vector<double> data = counting(18);
  const auto run = [&](int elements) {
    return magnitudes(kIndexAdd,
                      {tensor_info(nullptr, {1, 2, 3}, {8, 4, 1}), tensor_info(data.data(), {1, 6}, {6, 1}),
                       tensor_info(ids.data(), {3}, {2}), bytes_of(0), bytes_of(0), bytes_of(elements),
                       bytes_of(6), bytes_of(4L), bytes_of(24L), bytes_of(0L), bytes_of(2.0)});
  };
  std::vector<double> expected(31);
  for (std::size_t i = 0; i < data.size(); ++i)
    expected[ids[i / 6 * 2] * 8 + i % 6 / 3 * 4 + i % 3] += 2 * data[i];
  BOOST_TEST(run(18) == expected, boost::test_tools::per_element());
  BOOST_CHECK_THROW(run(17), Declined);
}

BOOST_AUTO_TEST_CASE(scatter_add_reads_its_closure_and_checks_it) {
  const Numbers ids{2, 0, 2, 1, 1, 2, 0, 0};
  const std::vector<double> data = counting(8);
  for (const bool is_expanded : {false, true}) {
    const auto run = [&](int elements) {
      const std::string axes = bytes_of(2) + padded<int>({4, 0, 0, 2}, 75) +
                               padded<int>({8, 8, is_expanded ? 0 : 8, 0, 32, is_expanded ? 8 : 32}, 76);
      return magnitudes(kScatterAdd,
                        {bytes_of(elements), axes + bytes_of(ids.data(), 3L, 0L, 0L, 4L, 12L, data.data())});
    };
    std::vector<double> expected(12);
    for (std::size_t i = 0; i < data.size(); ++i)
      expected[ids[is_expanded ? i / 4 : i] * 4 + i % 4] += data[i];
    BOOST_TEST(run(8) == expected, boost::test_tools::per_element());
    BOOST_CHECK_THROW(run(9), Declined);
  }
}

BOOST_AUTO_TEST_CASE(interpolation_gradients_are_the_transposes_of_their_filters) {
  std::mt19937 generator(1);
  const auto up_to = [&generator](unsigned most) { return static_cast<int>(generator() % most + 1); };
  for (int trial = 0; trial < 200; ++trial) {
    const bool is_cubic = trial % 2 == 1;
    const bool is_smooth = trial % 4 >= 2;
    const std::int64_t channels = up_to(11);
    const std::array sizes{up_to(12), up_to(12), up_to(30), up_to(30)};
    const auto [height, width, data_height, data_width] = sizes;
    const double scale_y = 1.0 * height / data_height;
    const double scale_x = 1.0 * width / data_width;
    const std::vector<double> data = counting(channels * data_height * data_width);
    const std::int64_t plane = std::int64_t{height} * width;
    // The cubic kernel's output is channels last.
    const Numbers strides =
        is_cubic ? Numbers{0, 1, width * channels, channels} : Numbers{0, plane, width, 1};
    const std::string out = accessor(nullptr, {1, channels, height, width}, strides);
    const std::string in = accessor(data.data(), {1, channels, data_height, data_width},
                                    {0, std::ssize(data) / channels, data_width, 1});
    const std::string start = "(anonymous namespace)::upsample_";
    const std::vector<double> found =
        is_smooth
            ? magnitudes(
                  start + "gen2d_aa_backward_out_frame<double, double, at::native::upsample_antialias::Bi" +
                      (is_cubic ? "cubic" : "linear") + "FilterFunctor>()",
                  {bytes_of(scale_y), bytes_of(scale_x), out, in, bytes_of(0L)})
        : is_cubic ? magnitudes(start + "bicubic2d_backward_out_frame<double, double>()",
                                {bytes_of(0), bytes_of(scale_y), bytes_of(scale_x), bytes_of(false), out, in})
                   : magnitudes(start + "bilinear2d_backward_out_frame<double, double>()",
                                {bytes_of(channels), bytes_of(height), bytes_of(width), bytes_of(data_height),
                                 bytes_of(data_width), bytes_of(scale_y), bytes_of(scale_x), bytes_of(false),
                                 bytes_of(0L), bytes_of(data.data())});
    const auto down = weights(height, data_height, scale_y, is_cubic, is_smooth);
    const auto across = weights(width, data_width, scale_x, is_cubic, is_smooth);
    std::vector<double> expected(channels * plane);
    for (std::int64_t i = 0; i < std::ssize(data); ++i) {
      for (std::int64_t pixel = 0; pixel < plane; ++pixel) {
        expected[i / data_width / data_height * strides[1] + pixel / width * strides[2] +
                 pixel % width * strides[3]] +=
            std::fabs(data[i] * down[i / data_width % data_height][pixel / width] *
                      across[i % data_width][pixel % width]);
      }
    }
    BOOST_REQUIRE(found.size() == expected.size());
    const auto is_close = [](double a, double b) { return std::fabs(a - b) <= 1e-9 * (1 + b); };
    BOOST_TEST(std::ranges::equal(found, expected, is_close), "trial " << trial);
  }
}

BOOST_AUTO_TEST_CASE(padding_gradients_go_to_the_pixel_that_was_copied) {
  constexpr std::int64_t kWidth = 5;
  for (std::int64_t left = -2; left < kWidth; ++left) {
    for (std::int64_t right = -2; right < kWidth; ++right) {
      const std::int64_t length = left + kWidth + right;
      const std::vector<double> data = counting(length);
      std::vector<double> reflected(kWidth);
      std::vector<double> replicated(kWidth);
      for (std::int64_t i = 0; i < length; ++i) {
        reflected[kWidth - 1 - std::abs(kWidth - 1 - std::abs(i - left))] += data[i];
        replicated[std::clamp<std::int64_t>(i - left, 0, kWidth - 1)] += data[i];
      }
      const LaunchShape shape{{1, 1, 1}, {256, 1, 1}};
      BOOST_TEST(
          magnitudes("(anonymous namespace)::reflection_pad1d_backward_out_kernel<double>()",
                     {bytes_of(0L), bytes_of(data.data()), bytes_of(kWidth), bytes_of(left), bytes_of(right)},
                     shape) == reflected,
          boost::test_tools::per_element());
      BOOST_TEST(magnitudes("(anonymous namespace)::reflection_pad1d_backward_flat<double>()",
                            {bytes_of(0L), bytes_of(data.data()), bytes_of(kWidth), bytes_of(left),
                             bytes_of(length), bytes_of(1L)},
                            {{7, 1, 1}, {256, 1, 1}}) == reflected,
                 boost::test_tools::per_element());
      BOOST_TEST(magnitudes("replication_pad_backward_kernel<double>()",
                            {accessor(nullptr, {1, 1, kWidth}, {kWidth, kWidth, 1}),
                             accessor(data.data(), {1, 1, length}, {length, length, 1}),
                             bytes_of(static_cast<int>(left)), bytes_of(0), bytes_of(0)},
                            shape) == replicated,
                 boost::test_tools::per_element());
    }
  }
}

BOOST_AUTO_TEST_CASE(scattered_rows_follow_their_strides_in_bytes_or_elements) {
  // Three rows of two values, four apart, go to two rows that are three apart.
  const std::vector<double> data = counting(12);
  const Numbers ids{1, 0, 1};
  const std::vector<double> expected{5, 6, 0, 1 + 9, 2 + 10};
  const auto with = [&](const std::string& width, long unit) {
    return std::vector{bytes_of(0L), bytes_of(data.data()), bytes_of(ids.data()), bytes_of(3),  width,
                       bytes_of(2L), bytes_of(3 * unit),    bytes_of(4 * unit),   bytes_of(32), bytes_of(8)};
  };
  for (const std::string name : {"_add_kernel<", "_kernel<at::native::ScatterAddOp, "}) {
    BOOST_TEST(magnitudes("tma_scatter" + name + "double, long>()", with(bytes_of(2), 1)) == expected,
               boost::test_tools::per_element());
    BOOST_TEST(
        magnitudes("vectorized_scatter" + name + "16, double, long>()", with(bytes_of(16L), 8)) == expected,
        boost::test_tools::per_element());
  }
}

BOOST_AUTO_TEST_CASE(adaptive_pooling_shares_each_window_among_its_pixels) {
  constexpr int kWidth = 11;
  for (int windows = 1; windows < 2 * kWidth; ++windows) {
    const std::vector<double> data = counting(windows);
    std::vector<double> expected(kWidth);
    for (int window = 0; window < windows; ++window) {
      const int start = window * kWidth / windows;
      const int end = ((window + 1) * kWidth + windows - 1) / windows;
      for (int pixel = start; pixel < end; ++pixel) expected[pixel] += data[window] / (end - start);
    }
    const std::vector<double> found = magnitudes(
        "(anonymous namespace)::atomic_adaptive_average_gradinput<double>()",
        {bytes_of(0L), bytes_of(data.data()), bytes_of(1), bytes_of(kWidth), bytes_of(1), bytes_of(windows)},
        {{1, 1, 1}, {32, 8, 1}});
    BOOST_TEST(found == expected, boost::test_tools::tolerance(1e-12) << boost::test_tools::per_element());
  }
}

BOOST_AUTO_TEST_CASE(a_look_back_scan_is_reported_only_if_it_rounds) {
  const Database database(all_replacements());
  const auto is_reported = [&database](const std::string& type, const std::string& op) {
    const std::string name = "void at_cuda_detail::cub::detail::scan::DeviceScanKernel<Policy1000, " + type +
                             " const*, " + "at_cuda_detail::cub::ScanTileState<" + type + ", true>, " + op +
                             "<" + type + "> >(int)";
    return database.match(name, {}).remedy == Remedy::report;
  };
  BOOST_TEST((is_reported("float", "std::plus") && is_reported("c10::Half", "std::multiplies")));
  BOOST_TEST((!is_reported("long", "std::plus") && !is_reported("float", "cuda::maximum")));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
