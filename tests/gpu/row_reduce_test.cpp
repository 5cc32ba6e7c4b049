#include "replacements/primitives/row_reduce.h"

#include <boost/test/unit_test.hpp>

#include "replacements/ops/bias_grad/op.h"
#include "tests/gpu/device_array.h"
#include "tests/gpu/primitive_fixture.h"

namespace detshim::test {
namespace {

void check_shape(RowReduce job) {
  BOOST_TEST_INFO_SCOPE(job.planes << " x " << job.rows << " x " << job.length << ", " << name_of(job.dtype));
  const auto values =
      random_values(job.dtype, job.planes * job.rows * job.length, 1, job.op == RowOp::sum_exp ? -4 : 0.1);
  const auto initial = random_values(job.dtype, job.rows, 2);
  std::vector<double> reference =
      job.overwrite ? std::vector<double>(job.rows, job.op == RowOp::max ? -HUGE_VAL : 0) : initial;
  for (std::size_t i = 0; i < values.size(); ++i) {
    double& total = reference[i / job.length % job.rows];
    total = job.op == RowOp::max ? std::max(total, values[i])
                                 : total + (job.op == RowOp::sum ? values[i] : std::exp(values[i]));
  }
  const auto run = [&](Queue queue, int misalignment) {
    const DeviceArray data(job.dtype, values, misalignment);
    DeviceArray out(job.dtype, initial, misalignment);
    job.data = data.data();
    job.out = out.data();
    row_reduce(queue, job);
    ok(cudaDeviceSynchronize());
    return out;
  };
  const DeviceArray out = run(queue_with_scratch(), 0);
  BOOST_TEST(relative_error(out.values(), reference) <= tolerance(job.dtype));
  BOOST_TEST((run(queue_with_scratch(), 1).bits() == out.bits()));
  BOOST_TEST((run(queue_without_scratch(), 0).bits() == out.bits()));
}

}  // namespace

BOOST_AUTO_TEST_CASE(row_reduce_matches_float64_whatever_the_scratch_or_alignment) {
  for (const DType dtype : kRealTypes) {
    for (const auto& [planes, rows, length] : {std::array{1, 1, 1},
                                               {1, 700, 129},
                                               {1, 3, 250'000},
                                               {1, 5, 50'257},
                                               {9, 40, 49},
                                               {300, 2, 784},
                                               {1000, 7, 2},
                                               {3, 2, 40'000}}) {
      check_shape({dtype, RowOp::sum, false, planes, rows, length});
      check_shape({dtype, RowOp::sum_exp, true, planes, rows, length});
      check_shape({dtype, RowOp::max, true, planes, rows, length});
    }
  }
}

BOOST_AUTO_TEST_CASE(channels_last_bias_matches_float64_on_both_sides_of_the_short_limit) {
  for (const DType dtype : kRealTypes) {
    for (const auto& [rows, channels] :
         {std::pair(1, 1), {67, 500}, {kShortBiasMaxRows, 33}, {kShortBiasMaxRows + 1, 33}}) {
      const auto values = random_values(dtype, std::size_t{1} * rows * channels, 1);
      std::vector<double> reference = random_values(dtype, channels, 2);
      const DeviceArray data(dtype, values);
      const DeviceArray out(dtype, reference);
      for (std::size_t i = 0; i < values.size(); ++i) reference[i % channels] += values[i];
      Queue queue = queue_with_scratch();
      bias_grad(queue, BiasGrad{dtype, rows, channels, 1, data.data(), out.data()});
      BOOST_TEST(relative_error(out.values(), reference) <= tolerance(dtype),
                 rows << " x " << channels << ", " << name_of(dtype));
    }
  }
}

BOOST_AUTO_TEST_CASE(row_reduce_of_nothing_is_zero) {
  const DeviceArray out(DType::f32, std::vector<double>{1, 2});
  Queue queue = queue_with_scratch();
  row_reduce(queue, {.rows = 2, .out = out.data()});
  BOOST_TEST(out.values() == (std::vector<double>{1, 2}));
  row_reduce(queue, {.overwrite = true, .rows = 2, .out = out.data()});
  BOOST_TEST(out.values() == (std::vector<double>{0, 0}));
}

BOOST_AUTO_TEST_CASE(row_reduce_reads_past_two_to_the_31_elements) {
  const std::int64_t length = (std::int64_t{1} << 30) + 8;
  const DeviceArray data(DType::f16, 2 * length);
  ok(cudaMemset(data.data<__half>() + 2 * length - 16, 0x3c, 32));
  const DeviceArray out(DType::f16, 2);
  Queue queue = queue_with_scratch();
  row_reduce(queue,
             {.dtype = DType::f16, .rows = 2, .length = length, .data = data.data(), .out = out.data()});
  BOOST_TEST(out.values() == (std::vector<double>{0, 16 * (1 + 0x3c / 1024.0)}));
}

}  // namespace detshim::test
