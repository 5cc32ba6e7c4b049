// Runs with libdetshim.so preloaded: redirects by every route, on real streams, contexts and graphs.
#include <cuda.h>

#include <boost/test/unit_test.hpp>
#include <thread>

#include "replacements/primitives/reduce_by_key.h"
#include "replacements/replacements.h"
#include "replacements/shared/segment_reduce.h"
#include "tests/gpu/primitive_fixture.h"
#include "tests/gpu/segment_problem.h"
#include "tests/gpu/test_kernels.h"
#include "tests/support/driver_calls.h"
#include "tests/support/graphs.h"

namespace detshim::test {
namespace {

struct Redirect {
  SegmentProblem problem{{200'000, 4, 300, Ids::skewed}, DType::f32};
  DeviceArray ids{DType::i64, problem.ids};
  DeviceArray data{DType::f32, problem.data};

  [[nodiscard]] DeviceArray fresh_output() const { return {DType::f32, problem.initial}; }
  [[nodiscard]] SegmentLaunch into(const DeviceArray& out) const {
    return {problem.shape, ids.data(), data.data(), out.data()};
  }

  // What the primitive gives when it is applied `times` times.
  [[nodiscard]] std::string expected(int times = 1) const {
    const DeviceArray out = fresh_output();
    Queue queue = queue_with_scratch();
    const SegmentShape& s = problem.shape;
    for (int i = 0; i < times; ++i) {
      segment_reduce(queue, {DType::f32, false, s.rows, s.width, s.segments, ids.data(), DType::i64, false,
                             data.data(), out.data()});
    }
    return out.bits();
  }

  template <class Launch>
  std::string after(const Launch& launch) const {
    const DeviceArray out = fresh_output();
    SegmentLaunch arguments = into(out);
    launch(arguments);
    return out.bits();
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(launches, Redirect)

BOOST_AUTO_TEST_CASE(the_signed_kernel_gives_one_right_result_and_the_control_varies) {
  BOOST_TEST(
      distinct_results(5, [&] { return after([](auto& l) { l.run(atomic_segment_sum(DType::f32)); }); }) > 1);
  BOOST_TEST(distinct_results(5, [&] { return after([](auto& l) { l.run(signed_segment_sum()); }); }) == 1);
  const DeviceArray out = fresh_output();
  into(out).run(signed_segment_sum());
  BOOST_TEST(relative_error(out.values(), problem.reference) <= tolerance(DType::f32));
}

BOOST_AUTO_TEST_CASE(every_driver_entry_point_with_both_handle_kinds) {
  cudaFunction_t function = nullptr;
  cudaKernel_t kernel = nullptr;
  ok(cudaGetFuncBySymbol(&function, signed_segment_sum()));
  ok(cudaGetKernel(&kernel, signed_segment_sum()));
  const std::string bits = expected();
  const auto null = static_cast<void*>(nullptr);
  for (void* handle : {static_cast<void*>(function), static_cast<void*>(kernel)}) {
    for (const std::string suffix : {"", "_ptsz"}) {
      const auto check = [&](const std::string& entry, const auto& launch) {
        const std::string result =
            after([&](SegmentLaunch& l) { BOOST_TEST(launch((entry + suffix).c_str(), l) == CUDA_SUCCESS); });
        BOOST_TEST((result == bits), entry << suffix);
      };
      check("cuLaunchKernel", [&](const char* symbol, SegmentLaunch& l) {
        return call_driver(symbol, handle, 64, 1, 1, 256, 1, 1, 0, null, l.parameters().data(), null);
      });
      check("cuLaunchKernel", [&](const char* symbol, SegmentLaunch& l) {
        std::array<std::int64_t, 6> buffer{};
        for (std::size_t i = 0; i < buffer.size(); ++i) std::memcpy(&buffer[i], l.parameters()[i], 8);
        std::size_t size = sizeof(buffer);
        std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, buffer.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                                   &size, CU_LAUNCH_PARAM_END};
        return call_driver(symbol, handle, 64, 1, 1, 256, 1, 1, 0, null, null, extra.data());
      });
      check("cuLaunchKernelEx", [&](const char* symbol, SegmentLaunch& l) {
        const CUlaunchConfig config{64, 1, 1, 256, 1, 1, 0, nullptr, nullptr, 0};
        return call_driver(symbol, &config, handle, l.parameters().data(), null);
      });
      check("cuLaunchCooperativeKernel", [&](const char* symbol, SegmentLaunch& l) {
        return call_driver(symbol, handle, 8, 1, 1, 256, 1, 1, 0, null, l.parameters().data());
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(threads_with_their_own_streams_or_one_shared_stream) {
  constexpr int kRepeats = 20;
  const std::string bits = expected(kRepeats);
  for (cudaStream_t common : {cudaStream_t{}, cudaStreamPerThread, new_stream()}) {
    std::vector<DeviceArray> outputs;
    outputs.reserve(16);
    for (int i = 0; i < 16; ++i) outputs.push_back(fresh_output());
    {
      std::vector<std::jthread> threads;
      threads.reserve(outputs.size());
      for (const DeviceArray& out : outputs) {
        threads.emplace_back([&, launch = into(out)]() mutable {
          cudaStream_t stream = common ? common : new_stream();
          for (int i = 0; i < kRepeats; ++i) launch.run(signed_segment_sum(), stream);
          ok(cudaStreamSynchronize(stream));
        });
      }
    }
    for (const DeviceArray& out : outputs) BOOST_TEST((out.bits() == bits));
  }
}

BOOST_AUTO_TEST_CASE(captured_graphs_replay_beside_ordinary_launches) {
  const DeviceArray captured = fresh_output();
  const DeviceArray direct = fresh_output();
  cudaStream_t stream = new_stream();
  cudaStream_t other = new_stream();
  into(direct).run(signed_segment_sum(), other);
  cudaGraph_t graph = nullptr;
  ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  into(captured).run(signed_segment_sum(), stream);
  into(direct).run(signed_segment_sum(), other);
  into(captured).run(signed_segment_sum(), stream);
  ok(cudaStreamEndCapture(stream, &graph));
  // A graph with allocation nodes could not be cloned.
  cudaGraph_t clone = nullptr;
  cudaGraphExec_t executable = nullptr;
  ok(cudaGraphClone(&clone, graph));
  ok(cudaGraphInstantiate(&executable, clone));
  ok(cudaGraphDestroy(graph));
  ok(cudaGraphDestroy(clone));
  for (int i = 0; i < 10; ++i) {
    ok(cudaGraphLaunch(executable, stream));
    into(direct).run(signed_segment_sum(), other);
  }
  BOOST_TEST((captured.bits() == expected(20)));
  BOOST_TEST((direct.bits() == expected(12)));
  ok(cudaGraphExecDestroy(executable));
}

BOOST_AUTO_TEST_CASE(a_node_made_by_hand_is_redirected_and_takes_updates) {
  const DeviceArray first(DType::f32, problem.initial.size());
  const DeviceArray second = fresh_output();
  const DeviceArray copy = fresh_output();
  const std::size_t bytes = problem.initial.size() * sizeof(float);
  SegmentLaunch launch = into(first);
  auto parameters = launch.parameters();
  const cudaKernelNodeParams node{
      const_cast<void*>(signed_segment_sum()), 64, 256, 0, parameters.data(), nullptr};
  cudaGraph_t graph = nullptr;
  std::array<cudaGraphNode_t, 3> nodes{};
  auto& [before, sum, after] = nodes;
  ok(cudaGraphCreate(&graph, 0));
  ok(cudaGraphAddKernelNode(&sum, graph, nullptr, 0, &node));
  ok(cudaGraphAddMemcpyNode1D(&before, graph, nullptr, 0, first.data(), second.data(), bytes,
                              cudaMemcpyDefault));
  ok(cudaGraphAddMemcpyNode1D(&after, graph, &sum, 1, copy.data(), first.data(), bytes, cudaMemcpyDefault));
  BOOST_REQUIRE(call_driver("cuGraphAddDependencies", graph, &before, &sum, std::size_t{1}) == CUDA_SUCCESS);
  BOOST_TEST(nodes_in(graph).size() == nodes.size());
  CUgraphExec executable = instantiate(graph);
  ok(cudaGraphLaunch(executable, nullptr));
  BOOST_TEST((copy.bits() == expected()));
  BOOST_TEST(relative_error(copy.values(), problem.reference) <= tolerance(DType::f32));

  launch = into(second);
  ok(cudaGraphExecKernelNodeSetParams(executable, sum, &node));
  ok(cudaGraphLaunch(executable, nullptr));
  BOOST_TEST((second.bits() == expected()));
  ok(cudaGraphNodeSetEnabled(executable, sum, 0));
  ok(cudaGraphLaunch(executable, nullptr));
  BOOST_TEST((second.bits() == expected()));

  // A clone's node reads back as the program's, and can be set from that.
  CUgraph clone = clone_of(graph);
  ok(cudaGraphNodeFindInClone(&sum, sum, clone));
  ok(cudaGraphDestroy(graph));
  CUDA_KERNEL_NODE_PARAMS read{};
  DETSHIM_CU(cuGraphKernelNodeGetParams)(sum, &read);
  BOOST_TEST((read.gridDimX == 64 && *static_cast<void**>(read.kernelParams[5]) == first.data()));
  std::array<void*, 6> changed{};
  std::copy_n(read.kernelParams, changed.size(), changed.begin());
  changed[5] = parameters[5];
  read.kernelParams = changed.data();
  DETSHIM_CU(cuGraphKernelNodeSetParams)(sum, &read);
  ok(cudaGraphLaunch(instantiate(clone), nullptr));
  BOOST_TEST((second.bits() == expected(2)));
}

// Small integers add up exactly in any order, and wide rows are sorted in scratch.
BOOST_AUTO_TEST_CASE(copies_and_branches_of_a_graph_can_run_at_once) {
  constexpr int kRounds = 100;
  const SegmentShape shape{20'000, 64, 300};
  std::vector<double> keys(shape.rows);
  for (std::size_t row = 0; row < keys.size(); ++row)
    keys[row] = static_cast<double>(row * 7919 % shape.segments);
  const DeviceArray rows(DType::i64, keys);
  const DeviceArray ones(DType::f32, std::vector<double>(shape.rows * shape.width, 1));
  const std::array streams{new_stream(), new_stream()};
  for (const std::string how : {"clone", "instance", "children", "update", "branches", "by hand"}) {
    const DeviceArray out(DType::f32, shape.segments * shape.width);
    SegmentLaunch launch{shape, rows.data(), ones.data(), out.data()};
    const auto work = [&] {
      launch.run(signed_segment_sum(), streams[0]);
      if (how != "branches") return;
      BOOST_REQUIRE(call_driver("cuStreamUpdateCaptureDependencies", streams[0], nullptr, std::size_t{0},
                                CU_STREAM_SET_CAPTURE_DEPENDENCIES) == CUDA_SUCCESS);
      launch.run(signed_segment_sum(), streams[0]);
    };
    CUgraph graph = captured(streams[0], [&] { how == "by hand" ? void() : work(); });
    if (CUgraphNode added = nullptr; how == "by hand") {
      auto parameters = launch.parameters();
      const cudaKernelNodeParams node{
          const_cast<void*>(signed_segment_sum()), 64, 256, 0, parameters.data(), nullptr};
      ok(cudaGraphAddKernelNode(&added, graph, nullptr, 0, &node));
    }
    std::vector executables{instantiate(how == "children" ? twice_over(graph) : graph)};
    if (how == "clone" || how == "instance" || how == "by hand")
      executables.push_back(instantiate(how == "clone" ? clone_of(graph) : graph));
    if (cudaGraphExecUpdateResultInfo result{}; how == "update")
      ok(cudaGraphExecUpdate(executables.emplace_back(instantiate(captured(streams[0], work))), graph,
                             &result));
    ok(cudaGraphDestroy(graph));
    for (int round = 0; round < kRounds; ++round) {
      for (std::size_t i = 0; i < executables.size(); ++i) ok(cudaGraphLaunch(executables[i], streams[i]));
    }
    std::vector<double> expected(shape.segments * shape.width);
    for (const double key : keys) {
      for (int column = 0; column < shape.width; ++column)
        expected[static_cast<int>(key) * shape.width + column] += 2 * kRounds;
    }
    BOOST_TEST((out.values() == expected), how);
  }
}

BOOST_AUTO_TEST_CASE(a_replacement_finishes_while_another_stream_is_stuck_behind_a_spinning_kernel) {
  const DeviceArray stuck = fresh_output();
  const DeviceArray free = fresh_output();
  int* flag = nullptr;
  ok(cudaMallocHost(&flag, sizeof(int)));
  *flag = 0;
  cudaFuncAttributes loaded{};
  ok(cudaFuncGetAttributes(&loaded, signed_segment_sum()));
  cudaStream_t spinning = new_stream();
  cudaStream_t other = new_stream();
  void* parameter = static_cast<void*>(&flag);
  ok(cudaLaunchKernel(spin_kernel(), 1, 1, &parameter, 0, spinning));
  into(stuck).run(signed_segment_sum(), spinning);
  into(free).run(signed_segment_sum(), other);
  ok(cudaStreamSynchronize(other));
  BOOST_TEST(std::atomic_ref(*flag).exchange(1) == 0);
  BOOST_TEST((free.bits() == expected() && stuck.bits() == expected()));
  BOOST_TEST(*flag == 2);
}

BOOST_AUTO_TEST_CASE(the_naive_channels_first_bias_kernel) {
  int elements = 200'000 * 4;
  int channels = 5;
  int image = 100;
  std::vector<double> reference(channels);
  for (int i = 0; i < elements; ++i) reference[i / image % channels] += problem.data[i];
  BOOST_TEST(distinct_results(5, [&] {
               const DeviceArray out(DType::f32, channels);
               void* from = data.data();
               void* to = out.data();
               std::array<void*, 5> parameters{&elements, static_cast<void*>(&from), static_cast<void*>(&to),
                                               &channels, &image};
               ok(cudaLaunchKernel(signed_naive_bias_grad(), 128, 256, parameters.data(), 0, nullptr));
               BOOST_TEST(relative_error(out.values(), reference) <= tolerance(DType::f32));
               return out.bits();
             }) == 1);
}

BOOST_AUTO_TEST_CASE(contexts_come_and_go_and_a_stream_may_belong_to_another) {
  const std::string bits = expected();
  cudaKernel_t kernel = nullptr;
  ok(cudaGetKernel(&kernel, signed_segment_sum()));
  const auto null = static_cast<void*>(nullptr);
  for (int i = 0; i < 2; ++i) {
    CUcontext context = nullptr;
    BOOST_REQUIRE(call_driver("cuCtxCreate_v2", &context, 0, 0) == CUDA_SUCCESS);
    {
      const Redirect there;
      const DeviceArray out = there.fresh_output();
      cudaStream_t stream = new_stream();
      call_driver("cuCtxPopCurrent_v2", &context);
      BOOST_TEST(call_driver("cuLaunchKernel", kernel, 64, 1, 1, 256, 1, 1, 0, stream,
                             there.into(out).parameters().data(), null) == CUDA_SUCCESS);
      call_driver("cuCtxPushCurrent_v2", context);
      BOOST_TEST((out.bits() == bits));
    }
    BOOST_REQUIRE(call_driver("cuCtxDestroy_v2", context) == CUDA_SUCCESS);
    BOOST_TEST((after([](auto& l) { l.run(signed_segment_sum()); }) == bits));
  }
}

BOOST_AUTO_TEST_SUITE_END()

// Last, because it destroys the context that the cases above keep their primitive in.
BOOST_AUTO_TEST_CASE(a_device_reset_is_survived) {
  const auto run = [] { return Redirect().after([](auto& l) { l.run(signed_segment_sum()); }); };
  const std::string before = run();
  ok(cudaDeviceReset());
  BOOST_TEST((run() == before));
}

}  // namespace detshim::test
