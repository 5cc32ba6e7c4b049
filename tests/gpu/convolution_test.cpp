#include <boost/test/unit_test.hpp>

#include "replacements/ops/convolution/op.h"
#include "tests/gpu/convolution_data.h"
#include "tests/gpu/primitive_fixture.h"

namespace detshim::test {

BOOST_AUTO_TEST_CASE(convolutions_match_float64_with_and_without_scratch) {
  for (const ConvCase& c : convolution_cases()) {
    for (const DType dtype : kRealTypes) {
      const ConvData data(c, dtype);
      for (const ConvDirection direction : kDirections) {
        BOOST_TEST_INFO_SCOPE(c << ", " << name_of(dtype) << ", direction " << static_cast<int>(direction));
        const ConvGeometry geometry = cudnn::geometry_of(direction, c.shape(cudnn_type(dtype))).value();
        const auto run = [&](Queue queue) {
          return data.run(direction,
                          [&](void* x, void* w, void* y) { convolve(queue, {geometry, 0.5, -2, x, w, y}); });
        };
        const DeviceArray result = run(queue_with_scratch());
        BOOST_TEST(relative_error(result.values(), reference(c, direction, data.values, 0.5, -2)) <=
                   tolerance(dtype));
        BOOST_TEST((run(queue_without_scratch()).bits() == result.bits()));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(convolution_with_beta_zero_ignores_what_the_result_held) {
  const ConvCase c = convolution_cases()[0];
  const auto direction = ConvDirection::data_gradient;
  ConvData data(c, DType::f32);
  const auto expected = reference(c, direction, data.values, 1, 0);
  std::ranges::fill(data.values[0], NAN);
  Queue queue = queue_with_scratch();
  const DeviceArray result = data.run(direction, [&](void* x, void* w, void* y) {
    convolve(queue, {cudnn::geometry_of(direction, c.shape(cudnn::kFloat)).value(), 1, 0, x, w, y});
  });
  BOOST_TEST(relative_error(result.values(), expected) <= tolerance(DType::f32));
}

}  // namespace detshim::test
