#include "replacements/primitives/reduce_by_key.h"

#include <boost/test/unit_test.hpp>

#include "replacements/primitives/scatter_add.h"
#include "tests/gpu/primitive_fixture.h"
#include "tests/gpu/segment_problem.h"
#include "tests/gpu/test_kernels.h"

namespace detshim::test {
namespace {

struct Primitive {
  const char* name;
  void (*run)(Queue&, const ReduceByKey&);
};

// Those that can do the job.
std::vector<Primitive> primitives_for(const SegmentShape& shape, DType dtype, bool product = false) {
  std::vector<Primitive> primitives{{"reduce_by_key", reduce_by_key}};
  if (can_scatter_add({dtype, product, shape.rows, shape.width, shape.segments})) {
    primitives.push_back({"scatter_add", scatter_add});
  }
  return primitives;
}

DeviceArray reduce(const Primitive& primitive, Queue queue, const SegmentProblem& problem, DType dtype,
                   bool product = false, DType index = DType::i64, int misalignment = 0) {
  const SegmentShape& shape = problem.shape;
  const DeviceArray ids(index, problem.ids, misalignment);
  const DeviceArray data(dtype, problem.data, misalignment);
  DeviceArray out(dtype, problem.initial, misalignment);
  primitive.run(queue, {dtype, product, shape.rows, shape.width, shape.segments, ids.data(), index,
                        shape.is_sorted(), data.data(), out.data()});
  ok(cudaDeviceSynchronize());
  return out;
}

void check_shape(const SegmentShape& shape, DType dtype, bool product) {
  const SegmentProblem problem(shape, dtype, product);
  for (const Primitive& primitive : primitives_for(shape, dtype, product)) {
    BOOST_TEST_INFO_SCOPE(primitive.name << ": " << shape << ", " << name_of(dtype)
                                         << (product ? ", product" : ""));
    const DeviceArray out = reduce(primitive, queue_with_scratch(), problem, dtype, product);
    // A product's relative error grows with the root of its length, in any order. So does that of each batch.
    const double slack = product ? 10 : (shape.rows > kMaxTreeRows ? 2 : 1);
    BOOST_TEST(relative_error(out.values(), problem.reference) <= slack * tolerance(dtype));
    const std::string bits = out.bits();
    BOOST_TEST(
        (reduce(primitive, queue_with_scratch(), problem, dtype, product, DType::i32, 1).bits() == bits));
    BOOST_TEST((reduce(primitive, queue_without_scratch(), problem, dtype, product).bits() == bits));
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(reduce_by_key_primitive)

BOOST_AUTO_TEST_CASE(matches_float64_whatever_the_scratch_alignment_or_index_type) {
  for (const SegmentShape& shape : std::initializer_list<SegmentShape>{{1, 1, 1},
                                                                       {1024, 16, 255},
                                                                       {1025, 40, 256},
                                                                       {2049, 12, 65536},
                                                                       {8, 70000, 3},
                                                                       {4096, 8, 256},
                                                                       {4097, 8, 256},
                                                                       {4096, 256, 300, Ids::skewed},
                                                                       {4096, 264, 300, Ids::skewed},
                                                                       {16000, 64, 1000},
                                                                       {30000, 2, 5000, Ids::skewed},
                                                                       {3000, 300, 7, Ids::skewed},
                                                                       {9000, 3, 2000, Ids::sorted},
                                                                       {20000, 64, 40, Ids::sorted_skewed},
                                                                       {70000, 1, 70000}}) {
    for (const DType dtype : kRealTypes) {
      check_shape(shape, dtype, false);
      check_shape(shape, dtype, true);
    }
  }
}

BOOST_AUTO_TEST_CASE(large_shapes_cover_every_level_pass_batch_and_slice) {
  for (const SegmentShape& shape :
       std::initializer_list<SegmentShape>{{65536, 4, 65536},
                                           {2'000'000, 1, 4},
                                           {300'000, 32, 3000, Ids::skewed},
                                           {100'000, 1, 17'000'000},
                                           {4000, 1, 17'000'000},
                                           {kMaxTreeRows + 5000, 1, 300, Ids::skewed},
                                           {400'000, 20, 9, Ids::sorted_skewed},
                                           {600, 20'000, 5},
                                           {3'000'000, 1, 4'000'000},
                                           {4096, 128, 30'000, Ids::skewed}}) {
    check_shape(shape, DType::f32, false);
  }
}

BOOST_AUTO_TEST_CASE(random_shapes) {
  std::mt19937 generator(4);
  const auto up_to = [&](int bits) {
    return 1 + std::int64_t{1} * static_cast<int>(generator() % (2 << generator() % bits));
  };
  for (int i = 0; i < 60; ++i) {
    const std::int64_t rows = up_to(17);
    check_shape({rows, std::min(up_to(9), 1 + 500'000 / rows), up_to(11), static_cast<Ids>(i % 4)},
                kRealTypes[i / 4 % 4], false);
  }
}

BOOST_AUTO_TEST_CASE(one_result_where_atomics_vary_and_less_error) {
  for (const DType dtype : kRealTypes) {
    BOOST_TEST_INFO_SCOPE(name_of(dtype));
    const SegmentProblem problem({50'000, 8, 20}, dtype);
    const DeviceArray ids(DType::i64, problem.ids);
    const DeviceArray data(dtype, problem.data);
    const auto baseline = [&] {
      DeviceArray out(dtype, problem.initial);
      SegmentLaunch{problem.shape, ids.data(), data.data(), out.data()}.run(atomic_segment_sum(dtype));
      return out;
    };
    BOOST_TEST(distinct_results(5, [&] { return baseline().bits(); }) > 1);
    for (const Primitive& primitive : primitives_for(problem.shape, dtype)) {
      BOOST_TEST_INFO_SCOPE(primitive.name);
      const auto ours = [&] { return reduce(primitive, queue_with_scratch(), problem, dtype); };
      BOOST_TEST(distinct_results(5, [&] { return ours().bits(); }) == 1);
      BOOST_TEST(relative_error(ours().values(), problem.reference) <
                 relative_error(baseline().values(), problem.reference));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_small_segment_keeps_its_precision_beside_a_large_one) {
  SegmentProblem problem({60'000, 1, 60}, DType::f32);
  std::ranges::fill(problem.initial, 0);
  std::vector<double> exact(60);
  for (int row = 0; row < 60'000; ++row) {
    problem.ids[row] = row % 60;
    exact[row % 60] += problem.data[row] = std::ldexp(1000 + row % 997, 3 * (row % 60) - 100);
  }
  for (const Primitive& primitive : primitives_for(problem.shape, DType::f32)) {
    const auto out = reduce(primitive, queue_with_scratch(), problem, DType::f32).values();
    for (int i = 0; i < 60; ++i)
      BOOST_TEST(std::fabs(out[i] / exact[i] - 1) < 1e-6, primitive.name << ", segment " << i);
  }
}

BOOST_AUTO_TEST_CASE(nan_and_infinity_stay_in_their_own_segments) {
  for (const DType dtype : kRealTypes) {
    SegmentProblem problem({7, 1, 5}, dtype);
    problem.ids = {0, 1, 2, 1, 2, 3, 9};
    problem.data = {NAN, INFINITY, INFINITY, 1, -INFINITY, 2, NAN};
    problem.initial = {0, 0, 0, 0.5, -0.0};
    for (const Primitive& primitive : primitives_for(problem.shape, dtype)) {
      BOOST_TEST_INFO_SCOPE(primitive.name << ", " << name_of(dtype));
      const auto out = reduce(primitive, queue_with_scratch(), problem, dtype).values();
      BOOST_TEST((std::isnan(out[0]) && out[1] == INFINITY && std::isnan(out[2]) && out[3] == 2.5));
      BOOST_TEST((out[4] == 0 && std::signbit(out[4])));
    }
  }
}

BOOST_AUTO_TEST_CASE(empty_inputs_leave_the_output_alone) {
  const DeviceArray out(DType::f32, std::vector<double>{1, 2});
  Queue queue = queue_with_scratch();
  for (const auto& [rows, width, segments] : {std::array{0, 2, 1}, {5, 0, 1}, {5, 2, 0}}) {
    reduce_by_key(queue,
                  {.rows = rows, .width = width, .segments = segments, .sorted = false, .out = out.data()});
  }
  BOOST_TEST(out.values() == (std::vector<double>{1, 2}));
}

BOOST_AUTO_TEST_CASE(more_than_two_to_the_31_elements) {
  // Only the elements past 2^31 are not zero: they are the last 100 rows, with every byte 0x3c.
  const std::int64_t rows = (1 << 21) + 100;
  const std::int64_t width = 1024;
  std::vector<double> id_values(rows);
  for (std::int64_t row = 0; row < rows; ++row) id_values[row] = static_cast<double>(row % 2048);
  const DeviceArray ids(DType::i64, id_values);
  const DeviceArray data(DType::f16, rows * width);
  const std::int64_t head = std::int64_t{1} << 31;
  ok(cudaMemset(data.data<__half>() + head, 0x3c, (rows * width - head) * 2));
  const DeviceArray out(DType::f16, 2048 * width);
  Queue queue = queue_with_scratch();
  reduce_by_key(
      queue, {DType::f16, false, rows, width, 2048, ids.data(), DType::i64, false, data.data(), out.data()});
  std::vector<double> expected(2048 * width);
  std::fill_n(expected.begin(), 100 * width, 1 + 0x3c / 1024.0);
  BOOST_TEST((out.values() == expected));
}

BOOST_AUTO_TEST_CASE(more_than_two_to_the_32_segments) {
  const std::int64_t segments = (std::int64_t{1} << 32) + 10;
  const std::vector<double> id_values{5, 0x1p31 - 1, 0x1p32 + 5, 0x1p31 - 2, 0x1p32 + 5, 0x1p32 + 10};
  const DeviceArray ids(DType::i64, id_values);
  const DeviceArray data(DType::f16, std::vector<double>{1, 2, 3, 4, 5, 6});
  const DeviceArray out(DType::f16, segments + 1);
  Queue queue = queue_with_scratch();
  reduce_by_key(queue,
                {DType::f16, false, 6, 1, segments, ids.data(), DType::i64, false, data.data(), out.data()});
  std::vector<float> found;
  for (const double id : id_values) {
    __half value;
    ok(cudaMemcpy(&value, out.data<__half>() + static_cast<std::int64_t>(id), 2, cudaMemcpyDeviceToHost));
    found.push_back(value);
  }
  BOOST_TEST(found == (std::vector<float>{1, 2, 8, 4, 8, 0}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
