// Every way in which a rewritten kernel's code arrives, and in which it is launched.
#include <nvJitLink.h>
#include <nvrtc.h>

#include <boost/test/unit_test.hpp>
#include <thread>

#include "tests/support/atomic_kernels.h"
#include "tests/support/graphs.h"

namespace detshim::test {
namespace {

struct Sums {
  AtomicProblem problem{DType::f32, 50'000, 8, 3000};
  CUfunction function = function_in(atomic_module("fatbin"), "plain_f32");

  // Checked against float64 and a control in rewriter_test.cpp.
  [[nodiscard]] std::string expected(int times = 1) const {
    const DeviceArray out = problem.zeros();
    for (int i = 0; i < times; ++i) problem.launch(function, out).run();
    return out.bits();
  }

  [[nodiscard]] bool is_fixed_in(const std::string& image) const {
    CUmodule module = load_image(image);
    const bool is_fixed = problem.run(function_in(module, "plain_f32")).bits() == expected();
    DETSHIM_CU(cuModuleUnload)(module);
    return is_fixed;
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(routes, Sums)

BOOST_AUTO_TEST_CASE(ptx_as_text_or_inside_a_cubin) {
  BOOST_TEST(is_fixed_in(atomic_image("ptx")));
  BOOST_TEST(is_fixed_in(atomic_image("lineinfo")));
  BOOST_TEST(!is_fixed_in(atomic_image("cubin")));
}

BOOST_AUTO_TEST_CASE(a_cubin_from_nvrtc) {
  const char* source =
      R"(extern "C" __global__ void plain_f32(const int* ids, const float* data, float* out, int rows, int width, int) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < rows * width; i += gridDim.x * blockDim.x)
      atomicAdd(&out[ids[i / width] * width + i % width], data[i]);
  })";
  const char* option = "-arch=sm_90";
  nvrtcProgram program = nullptr;
  std::size_t size = 0;
  nvrtcCreateProgram(&program, source, "sum.cu", 0, nullptr, nullptr);
  BOOST_REQUIRE(nvrtcCompileProgram(program, 1, &option) == NVRTC_SUCCESS);
  nvrtcGetCUBINSize(program, &size);
  std::string cubin(size, '\0');
  nvrtcGetCUBIN(program, cubin.data());
  BOOST_TEST(is_fixed_in(cubin));
}

BOOST_AUTO_TEST_CASE(a_cubin_from_nvjitlink) {
  const std::string ptx = atomic_image("ptx");
  const char* option = "-arch=sm_90";
  nvJitLinkHandle link = nullptr;
  std::size_t size = 0;
  nvJitLinkCreate(&link, 1, &option);
  nvJitLinkAddData(link, NVJITLINK_INPUT_PTX, ptx.c_str(), ptx.size() + 1, "kernels");
  BOOST_REQUIRE(nvJitLinkComplete(link) == NVJITLINK_SUCCESS);
  nvJitLinkGetLinkedCubinSize(link, &size);
  std::string cubin(size, '\0');
  nvJitLinkGetLinkedCubin(link, cubin.data());
  BOOST_TEST(is_fixed_in(cubin));
}

BOOST_AUTO_TEST_CASE(a_cubin_from_the_drivers_linker) {
  std::string ptx = atomic_image("ptx");
  CUlinkState link = nullptr;
  void* cubin = nullptr;
  std::size_t size = 0;
  DETSHIM_CU(cuLinkCreate)(0, nullptr, nullptr, &link);
  DETSHIM_CU(cuLinkAddData)(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "kernels", 0, nullptr,
                            nullptr);
  DETSHIM_CU(cuLinkComplete)(link, &cubin, &size);
  BOOST_TEST(is_fixed_in({static_cast<const char*>(cubin), size}));
}

BOOST_AUTO_TEST_CASE(a_library_kernel_launched_cooperatively) {
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  DETSHIM_CU(cuLibraryLoadData)(&library, atomic_image("fatbin").c_str(), nullptr, nullptr, 0, nullptr,
                                nullptr, 0);
  DETSHIM_CU(cuLibraryGetKernel)(&kernel, library, "plain_f32");
  const DeviceArray out = problem.zeros();
  AtomicLaunch launch = problem.launch(reinterpret_cast<CUfunction>(kernel), out);
  DETSHIM_CU(cuLaunchCooperativeKernel)(launch.function, 64, 1, 1, 256, 1, 1, 0, nullptr,
                                        launch.node().kernelParams);
  BOOST_TEST((out.bits() == expected()));
}

BOOST_AUTO_TEST_CASE(many_streams_share_the_table) {
  constexpr int kRepeats = 50;
  const std::string bits = expected(kRepeats);
  std::vector<DeviceArray> outputs;
  outputs.reserve(16);
  for (int i = 0; i < 16; ++i) outputs.push_back(problem.zeros());
  {
    std::vector<std::jthread> threads;
    threads.reserve(outputs.size());
    for (const DeviceArray& out : outputs) {
      threads.emplace_back([launch = problem.launch(function, out)]() mutable {
        cudaStream_t stream = new_stream();
        launch.blocks = 8;
        for (int i = 0; i < kRepeats; ++i) launch.run(stream);
      });
    }
  }
  for (const DeviceArray& out : outputs) BOOST_TEST((out.bits() == bits));
}

BOOST_AUTO_TEST_CASE(two_streams_that_add_to_one_array_lose_nothing) {
  const DeviceArray out = problem.zeros();
  const std::array streams{new_stream(), new_stream()};
  AtomicLaunch launch = problem.launch(function, out);
  launch.blocks = 8;
  for (int i = 0; i < 64; ++i) launch.run(streams[i % 2]);
  std::vector<double> sums = out.values();
  for (double& sum : sums) sum /= 64;
  BOOST_TEST(relative_error(sums, problem.reference) <= tolerance(DType::f32));
}

BOOST_AUTO_TEST_CASE(a_kernel_first_seen_under_capture_replays_beside_launches) {
  const DeviceArray captured = problem.zeros();
  const DeviceArray direct = problem.zeros();
  CUfunction fresh = function_in(atomic_module("lineinfo"), "pairs_f32");
  cudaStream_t stream = new_stream();
  cudaStream_t other = new_stream();
  CUgraph graph = nullptr;
  ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  problem.launch(fresh, captured).run(stream);
  problem.launch(function, captured).run(stream);
  ok(cudaStreamEndCapture(stream, &graph));
  CUgraphExec executable = instantiate(graph);
  for (int i = 0; i < 10; ++i) {
    ok(cudaGraphLaunch(executable, stream));
    problem.launch(function, direct).run(other);
  }
  BOOST_TEST((captured.bits() == expected(20) && direct.bits() == expected(10)));
}

BOOST_AUTO_TEST_CASE(nodes_made_by_hand_keep_their_edges_and_take_updates) {
  const DeviceArray first(DType::f32, std::vector<double>(problem.reference.size(), 5));
  const DeviceArray second = problem.zeros();
  const DeviceArray copy = problem.zeros();
  const std::size_t bytes = problem.reference.size() * sizeof(float);
  CUgraph graph = nullptr;
  CUgraphNode sum = nullptr;
  CUgraphNode before = nullptr;
  CUgraphNode after = nullptr;
  AtomicLaunch launch = problem.launch(function, first);
  CUDA_KERNEL_NODE_PARAMS node = launch.node();
  ok(cudaGraphCreate(&graph, 0));
  DETSHIM_CU(cuGraphAddKernelNode)(&sum, graph, nullptr, 0, &node);
  ok(cudaGraphAddMemcpyNode1D(&before, graph, nullptr, 0, first.data(), second.data(), bytes,
                              cudaMemcpyDefault));
  ok(cudaGraphAddMemcpyNode1D(&after, graph, &sum, 1, copy.data(), first.data(), bytes, cudaMemcpyDefault));
  BOOST_REQUIRE(call_driver("cuGraphAddDependencies", graph, &before, &sum, std::size_t{1}) == CUDA_SUCCESS);
  std::size_t roots = 0;
  ok(cudaGraphGetRootNodes(graph, nullptr, &roots));
  BOOST_TEST(roots == 1);
  CUgraphExec executable = instantiate(graph);
  ok(cudaGraphLaunch(executable, nullptr));
  BOOST_TEST((copy.bits() == expected()));

  // With another kernel, whose cells lie differently.
  CUDA_KERNEL_NODE_PARAMS read{};
  DETSHIM_CU(cuGraphKernelNodeGetParams)(sum, &read);
  BOOST_TEST((read.func == function && read.sharedMemBytes == launch.shared_bytes));
  launch = problem.launch(function_in(atomic_module("fatbin"), "vectors_f32"), second);
  node = launch.node();
  DETSHIM_CU(cuGraphExecKernelNodeSetParams)(executable, sum, &node);
  ok(cudaGraphLaunch(executable, nullptr));
  BOOST_TEST((second.bits() == expected()));
  DETSHIM_CU(cuGraphNodeSetEnabled)(executable, sum, 0);
  ok(cudaGraphLaunch(executable, nullptr));
  BOOST_TEST((second.bits() == expected()));

  CUgraph clone = nullptr;
  DETSHIM_CU(cuGraphKernelNodeSetParams)(sum, &node);
  ok(cudaGraphClone(&clone, graph));
  ok(cudaGraphLaunch(instantiate(clone), nullptr));
  BOOST_TEST((second.bits() == expected(2)));
  std::size_t nodes = 0;
  DETSHIM_CU(cuGraphDestroyNode)(sum);
  ok(cudaGraphGetNodes(graph, nullptr, &nodes));
  BOOST_TEST(nodes == 2);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
