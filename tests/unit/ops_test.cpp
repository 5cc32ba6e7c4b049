// The ops' index arithmetic, run on the host through the terms that they list for verification.
#include <boost/test/unit_test.hpp>
#include <cstring>

#include "tests/support/op_calls.h"

namespace detshim::test {
namespace {

// Holds a call's arrays, each with no byte to spare.
class HostMemory {
 public:
  Plan plan(const Call& call) {
    return call.plan(nullptr, [this](const Array& array) {
      return array.dtype == DType::f32   ? keep<float>(array)
             : array.dtype == DType::i32 ? keep<std::int32_t>(array)
                                         : keep<std::int64_t>(array);
    });
  }

  const void* operator()(const void* memory, std::int64_t bytes) const {
    if (memory) BOOST_TEST(std::ssize(arrays_.at(memory)) == bytes);
    return memory;
  }

 private:
  template <class T>
  const void* keep(const Array& array) {
    const std::vector<T> typed(array.values.begin(), array.values.end());
    std::vector<char> bytes(typed.size() * sizeof(T));
    std::memcpy(bytes.data(), typed.data(), bytes.size());
    const void* address = bytes.data();
    return arrays_.emplace(address, std::move(bytes)).first->first;
  }

  std::map<const void*, std::vector<char>> arrays_;
};

std::string refusal(Call call, const std::string& name, const Call::Value& value) {
  call.arguments.at(name) = value;
  try {
    HostMemory().plan(call);
  } catch (const Declined& declined) {
    return declined.what();
  }
  return "none";
}

}  // namespace

BOOST_AUTO_TEST_SUITE(op_plans)

BOOST_AUTO_TEST_CASE(each_output_gets_the_terms_that_a_plain_loop_gives_it) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    for (const Call& call : OpCalls(DType::f32, seed).sums(600)) {
      HostMemory memory;
      const Loads loads = memory.plan(call).footprints.at(0).loads(std::ref(memory));
      BOOST_TEST_REQUIRE(loads.of_output.size() == call.after.size());
      double worst = 0;
      for (std::size_t i = 0; i < call.after.size(); ++i) {
        const double error =
            std::fabs((call.before.values[i] + loads.of_output[i].magnitude) / call.after[i] - 1);
        worst = error <= worst ? worst : std::isnan(error) ? INFINITY : error;
      }
      BOOST_TEST(worst < 1e-6, call.replacement << " with seed " << seed << " is off by " << worst);
    }
  }
}

BOOST_AUTO_TEST_CASE(sizes_that_cannot_be_right_are_declined) {
  OpCalls calls(DType::f32, 0);
  const OpCalls::Shape image{2, 9, 8, 3};
  const Call depthwise = calls.depthwise("nhwc", image, 3, 3);
  const Call resize = calls.resize("bilinear", "legacy", image, 20, 20);
  const auto says = [](const std::string& text, const char* part) {
    return text.find(part) != std::string::npos;
  };
  BOOST_TEST(says(refusal(depthwise, "data_channels", 7L), "do not fit together"));
  BOOST_TEST(says(refusal(depthwise, "data_height", 1L), "do not fit together"));
  BOOST_TEST(says(refusal(depthwise, "batch", 1L << 30), "2^31"));
  BOOST_TEST(says(refusal(resize, "elements", 7L), "whole number of images"));
  for (const float scale : {-1.0F, NAN, INFINITY, 50.0F})
    BOOST_TEST(says(refusal(resize, "scale_x", scale), "scale"));
  BOOST_TEST(says(refusal(calls.scatter_nd("add", 4, 2, 5), "strides", std::vector{1L, 5L}), "row-major"));
  BOOST_TEST(says(refusal(calls.sparse_matmul(4, 4, 3, false), "columns", 5L), "not as wide"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
