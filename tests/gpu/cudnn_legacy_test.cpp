#include <boost/test/unit_test.hpp>

#include "tests/gpu/cudnn_support.h"

namespace detshim::test {
namespace {

std::vector<int> ints(const Numbers& numbers) { return {numbers.begin(), numbers.end()}; }

cudnnTensorDescriptor_t make_tensor(const Numbers& sizes, const Numbers& strides,
                                    cudnnDataType_t type = CUDNN_DATA_FLOAT) {
  cudnnTensorDescriptor_t tensor = nullptr;
  ok(cudnnCreateTensorDescriptor(&tensor));
  ok(cudnnSetTensorNdDescriptor(tensor, type, static_cast<int>(sizes.size()), ints(sizes).data(),
                                ints(strides).data()));
  return tensor;
}

struct Legacy {
  cudnnTensorDescriptor_t x, y;
  cudnnFilterDescriptor_t w = nullptr;
  cudnnConvolutionDescriptor_t convolution = nullptr;
  DeviceArray workspace{DType::f32, kWorkspaceBytes / 4};
  DType dtype;
  static constexpr std::size_t kWorkspaceBytes = std::size_t{256} << 20;

  Legacy(const ConvCase& c, DType of) : dtype(of) {
    const auto type = static_cast<cudnnDataType_t>(cudnn_type(of));
    const auto sizes = c.sizes();
    x = make_tensor(sizes[0], c.strides_of(sizes[0]), type);
    y = make_tensor(sizes[2], c.strides_of(sizes[2]), type);
    ok(cudnnCreateFilterDescriptor(&w));
    ok(cudnnSetFilterNdDescriptor(w, type, c.channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
                                  static_cast<int>(sizes[1].size()), ints(sizes[1]).data()));
    ok(cudnnCreateConvolutionDescriptor(&convolution));
    ok(cudnnSetConvolutionNdDescriptor(convolution, static_cast<int>(c.image.size()), ints(c.padding).data(),
                                       ints(c.stride).data(), ints(c.dilation).data(),
                                       c.flipped ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION,
                                       of == DType::f64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT));
    ok(cudnnSetConvolutionGroupCount(convolution, static_cast<int>(c.groups)));
    ok(cudnnSetConvolutionMathType(convolution, CUDNN_FMA_MATH));
  }

  // With alpha 0.5 and beta -2.
  [[nodiscard]] DeviceArray gradient(const ConvData& data, ConvDirection direction, int algorithm,
                                     bool baseline = false) const {
    const std::array<float, 2> floats{0.5, -2};
    const std::array<double, 2> doubles{0.5, -2};
    const auto scale = [&](int i) {
      return dtype == DType::f64 ? static_cast<const void*>(&doubles[i]) : &floats[i];
    };
    return data.run(direction, [&](void* xs, void* ws, void* ys) {
      if (direction == ConvDirection::data_gradient) {
        ok((baseline ? DETSHIM_UNHOOKED(cudnnConvolutionBackwardData) : &cudnnConvolutionBackwardData)(
            cudnn_handle(), scale(0), w, ws, y, ys, convolution,
            static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm), workspace.data(), kWorkspaceBytes,
            scale(1), x, xs));
      } else {
        ok((baseline ? DETSHIM_UNHOOKED(cudnnConvolutionBackwardFilter) : &cudnnConvolutionBackwardFilter)(
            cudnn_handle(), scale(0), x, xs, y, ys, convolution,
            static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm), workspace.data(), kWorkspaceBytes,
            scale(1), w, ws));
      }
    });
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(cudnn_legacy)

BOOST_AUTO_TEST_CASE(atomic_algorithms_are_replaced) {
  using enum ConvDirection;
  for (const auto& [direction, algorithm] :
       {std::pair(data_gradient, 0), {filter_gradient, 0}, {filter_gradient, 3}}) {
    int varying_controls = 0;
    for (const ConvCase& c : convolution_cases()) {
      if (c.image.size() == 1) continue;  // cuDNN takes these as 2D
      for (const DType dtype : {DType::f16, DType::f32, DType::f64}) {
        BOOST_TEST_INFO_SCOPE(c << ", " << name_of(dtype) << ", algorithm " << algorithm);
        const ConvData data(c, dtype);
        const Legacy legacy(c, dtype);
        const auto run = [&](bool baseline) { return legacy.gradient(data, direction, algorithm, baseline); };
        BOOST_TEST(distinct_results(3, [&] { return run(false).bits(); }) == 1);
        BOOST_TEST(relative_error(run(false).values(), reference(c, direction, data.values, 0.5, -2)) <=
                   tolerance(dtype));
        if (dtype != DType::f32 || c.dilation.back() != 1) continue;
        varying_controls += distinct_results(5, [&] { return run(true).bits(); }) > 1;
      }
    }
    if (algorithm == 0) BOOST_TEST(varying_controls > 0);
  }
}

BOOST_AUTO_TEST_CASE(descriptors_that_disagree_are_still_rejected) {
  const ConvCase c = convolution_cases()[0];
  Legacy legacy(c, DType::f32);
  legacy.y = make_tensor({1, 3, 15, 16}, {720, 240, 16, 1});
  BOOST_CHECK_THROW((void)legacy.gradient(ConvData(c, DType::f32), ConvDirection::data_gradient, 0),
                    std::runtime_error);
}

BOOST_AUTO_TEST_CASE(a_search_returns_the_first_deterministic_heuristic_that_fits) {
  const ConvCase c = convolution_cases()[3];
  const Legacy l(c, DType::f32);
  const ConvData data(c, DType::f32);
  std::array<cudnnConvolutionBwdFilterAlgoPerf_t, 16> results{};
  int count = 0;
  ok(DETSHIM_UNHOOKED(cudnnGetConvolutionBackwardFilterAlgorithm_v7)(cudnn_handle(), l.x, l.y, l.convolution,
                                                                     l.w, 16, &count, results.data()));
  const auto first = *std::ranges::find_if(
      results, [](const auto& r) { return r.status == 0 && r.determinism == CUDNN_DETERMINISTIC; });
  ok(cudnnGetConvolutionBackwardFilterAlgorithm_v7(cudnn_handle(), l.x, l.y, l.convolution, l.w, 1, &count,
                                                   results.data()));
  BOOST_TEST((count == 1 && results[0].algo == first.algo));
  ok(cudnnFindConvolutionBackwardFilterAlgorithm(cudnn_handle(), l.x, l.y, l.convolution, l.w, 16, &count,
                                                 results.data()));
  BOOST_TEST((count > 1 && results[0].algo == first.algo && results[0].time < results[1].time));

  for (const std::size_t bytes : {Legacy::kWorkspaceBytes, std::size_t{0}}) {
    (void)data.run(ConvDirection::filter_gradient, [&](void* x, void* w, void* y) {
      ok(cudnnFindConvolutionBackwardFilterAlgorithmEx(cudnn_handle(), l.x, x, l.y, y, l.convolution, l.w, w,
                                                       1, &count, results.data(), l.workspace.data(), bytes));
    });
    BOOST_TEST((count == 1 && results[0].status == 0 && results[0].memory <= bytes));
    const auto run = [&] { return l.gradient(data, ConvDirection::filter_gradient, results[0].algo); };
    BOOST_TEST(distinct_results(5, [&] { return run().bits(); }) == 1);
    BOOST_TEST(relative_error(run().values(),
                              reference(c, ConvDirection::filter_gradient, data.values, 0.5, -2)) < 1e-5);
  }
}

BOOST_AUTO_TEST_CASE(max_pooling_gets_the_deterministic_mode) {
  const std::int64_t planes = 64;
  const std::int64_t side = 48;
  const Numbers sizes{1, planes, side, side};
  auto* const tensor = make_tensor(sizes, {planes * side * side, side * side, side, 1});
  const auto xs = random_values(DType::f32, planes * side * side, 1);
  const auto dys = random_values(DType::f32, xs.size(), 2);
  std::vector<double> expected(xs.size());
  for (std::int64_t i = 0; i < std::ssize(xs); ++i) {
    std::int64_t best = i;
    for (std::int64_t tap = 0; tap < 49; ++tap) {
      const std::int64_t row = i / side % side + tap / 7 - 3;
      const std::int64_t column = i % side + tap % 7 - 3;
      const std::int64_t at = (i / side / side * side + row) * side + column;
      if (row >= 0 && row < side && column >= 0 && column < side && xs[at] > xs[best]) best = at;
    }
    expected[best] += dys[i];
  }
  const DeviceArray x(DType::f32, xs);
  const DeviceArray dy(DType::f32, dys);
  const auto run = [&](auto* set_descriptor) {
    cudnnPoolingDescriptor_t pooling = nullptr;
    ok(cudnnCreatePoolingDescriptor(&pooling));
    ok(set_descriptor(pooling, CUDNN_POOLING_MAX, CUDNN_PROPAGATE_NAN, 7, 7, 3, 3, 1, 1));
    const DeviceArray y(DType::f32, xs.size());
    DeviceArray dx(DType::f32, xs.size());
    const float one = 1;
    const float zero = 0;
    ok(cudnnPoolingForward(cudnn_handle(), pooling, &one, tensor, x.data(), &zero, tensor, y.data()));
    ok(cudnnPoolingBackward(cudnn_handle(), pooling, &one, tensor, y.data(), tensor, dy.data(), tensor,
                            x.data(), &zero, tensor, dx.data()));
    ok(cudaDeviceSynchronize());
    return dx;
  };
  BOOST_TEST(distinct_results(8, [&] { return run(DETSHIM_UNHOOKED(cudnnSetPooling2dDescriptor)).bits(); }) >
             1);
  BOOST_TEST(distinct_results(8, [&] { return run(&cudnnSetPooling2dDescriptor).bits(); }) == 1);
  BOOST_TEST(relative_error(run(&cudnnSetPooling2dDescriptor).values(), expected) <= tolerance(DType::f32));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
