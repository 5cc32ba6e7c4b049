// The ops' kernels. TensorFlow's own are the control, in tests/frameworks.
#include <boost/test/unit_test.hpp>

#include "tests/gpu/device_array.h"
#include "tests/gpu/primitive_fixture.h"
#include "tests/support/op_calls.h"

namespace detshim::test {
namespace {

// The output is the first of `arrays`.
Plan plan_on_gpu(const Call& call, std::list<DeviceArray>& arrays, int misalignment) {
  const auto place = [&](const Array& array) {
    return arrays.emplace_back(array.dtype, array.values, misalignment).data();
  };
  return call.plan(place(call.before), place);
}

DeviceArray run(const Call& call, Queue queue, int misalignment) {
  std::list<DeviceArray> arrays;
  plan_on_gpu(call, arrays, misalignment).enqueue(queue);
  ok(cudaDeviceSynchronize());
  return std::move(arrays.front());
}

void check(const Call& call, double slack = 1) {
  BOOST_TEST_INFO_SCOPE(call.replacement << " into " << call.after.size() << " of "
                                         << name_of(call.before.dtype));
  const DeviceArray out = run(call, queue_with_scratch(), 0);
  // Interpolation weights are floats.
  const bool is_capped = call.before.dtype == DType::f64 && call.replacement == "resize_grad";
  BOOST_TEST(relative_error(out.values(), call.after) <=
             slack * tolerance(is_capped ? DType::f32 : call.before.dtype));
  BOOST_TEST((run(call, queue_with_scratch(), 1).bits() == out.bits()));
  BOOST_TEST((run(call, queue_without_scratch(), 0).bits() == out.bits()));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(op_plans)

BOOST_AUTO_TEST_CASE(sums_match_float64_whatever_the_scratch_or_alignment) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    BOOST_TEST_INFO_SCOPE("seed " << seed);
    for (const Call& call : OpCalls(kRealTypes[seed % 4], seed).sums(12'000)) check(call);
  }
}

BOOST_AUTO_TEST_CASE(ordered_updates_match_a_loop_whatever_the_scratch_or_alignment) {
  for (const DType dtype : kRealTypes) {
    OpCalls calls(dtype, 1);
    for (const char* op : {"assign", "mul", "div"}) {
      BOOST_TEST_INFO_SCOPE(op);
      for (const auto& [rows, width] : {std::pair{1, 1}, {256, 70}, {257, 3}, {3000, 8}}) {
        check(calls.scatter_nd(op, rows, width, 2), op == std::string("assign") ? 0 : 2);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(bits_stay_the_same_beside_a_busy_stream) {
  OpCalls calls(DType::f32, 5);
  std::vector<Call> all = calls.sums(100'000);
  for (const char* op : {"assign", "mul"}) all.push_back(calls.scatter_nd(op, 20'000, 8, 2));
  std::vector<std::string> alone;
  alone.reserve(all.size());
  for (const Call& call : all) alone.push_back(run(call, queue_with_scratch(), 0).bits());

  const Call load = calls.scatter_nd("sub", 500'000, 16, 2);
  std::list<DeviceArray> arrays;
  const Plan plan = plan_on_gpu(load, arrays, 0);
  cudaStream_t stream = new_stream();
  for (std::size_t i = 0; i < all.size(); ++i) {
    std::list<DeviceArray> own;
    const Plan beside = plan_on_gpu(all[i], own, 0);
    Queue busy = queue_with_scratch(stream);
    Queue queue = queue_with_scratch();
    for (int turn = 0; turn < 50; ++turn) plan.enqueue(busy);
    beside.enqueue(queue);
    BOOST_TEST((own.front().bits() == alone[i]), all[i].replacement);
  }
}

BOOST_AUTO_TEST_CASE(large_shapes_cover_batches_slices_and_chunks) {
  OpCalls calls(DType::f32, 2);
  check(calls.bincount(2, 2'200'000, 5, true));
  check(calls.scatter_nd("sub", 1'100'000, 4, 2));
  check(calls.scatter_nd("assign", 1'100'000, 1, 1), 0);
  check(calls.sparse_matmul(2100, 2, 4100, false));
  check(calls.resize("bilinear", "half-pixel", {1, 1, 2, 8}, 700, 500));
  check(calls.depthwise("nhwc", {8, 60, 60, 33}, 3, 3));
  check(calls.depthwise("nchw", {8, 120, 120, 2}, 3, 3));
  check(calls.dilation(true, {4, 100, 100, 3}, 5, 5));
  check(calls.crop(true, {1, 9, 9, 4000}, 6));
  OpCalls doubles(DType::f64, 3);
  check(doubles.bincount(2, 2'200'000, 5, true));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
