// What tests/hooks/load_test.cpp does on the fake driver, with real results to check.
#include <boost/test/unit_test.hpp>
#include <future>
#include <shared_mutex>

#include "tests/gpu/segment_problem.h"
#include "tests/gpu/test_kernels.h"
#include "tests/support/atomic_kernels.h"
#include "tests/support/heap.h"

namespace detshim::test {
namespace {

// One redirected and one rewritten sum.
struct Pair {
  SegmentProblem segments;
  DeviceArray ids{DType::i64, segments.ids};
  DeviceArray data{DType::f32, segments.data};
  DeviceArray redirected{DType::f32, segments.initial};
  AtomicProblem atomics;
  DeviceArray rewritten = atomics.zeros();

  explicit Pair(int rows) : segments({rows, 4, 30}, DType::f32), atomics(DType::f32, rows, 4, 30) {}

  void run(CUmodule module, cudaStream_t stream) const {
    SegmentLaunch{segments.shape, ids.data(), data.data(), redirected.data()}.run(signed_segment_sum(),
                                                                                  stream);
    AtomicLaunch launch = atomics.launch(function_in(module, "plain_f32"), rewritten);
    launch.blocks = 4;
    launch.run(stream);
  }

  [[nodiscard]] std::string bits() const { return redirected.bits() + rewritten.bits(); }
};

constexpr int kRows = 5000;
constexpr int kRounds = 3;
constexpr int kRunsInRound = 3;

// The driver lets nothing wait for the whole GPU while a stream is captured.
std::shared_mutex captures;

void churn(const Pair& pair, const std::string& image) {
  cudaStream_t stream = new_stream();
  for (int round = 0; round < kRounds; ++round) {
    std::unique_lock alone(captures);
    CUmodule module = load_image(image);
    pair.run(module, stream);
    alone.unlock();
    cudaGraphExec_t executable = nullptr;
    for (int i = 1; i < kRunsInRound; ++i) {
      const std::shared_lock capturing(captures);
      cudaGraph_t graph = nullptr;
      cudaGraphExecUpdateResultInfo update{};
      ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
      pair.run(module, stream);
      ok(cudaStreamEndCapture(stream, &graph));
      // Without scratch a replacement has other nodes, and a program then instantiates again.
      if (executable && cudaGraphExecUpdate(executable, graph, &update) != cudaSuccess)
        ok(cudaGraphExecDestroy(std::exchange(executable, nullptr)));
      if (!executable) ok(cudaGraphInstantiate(&executable, graph));
      ok(cudaGraphDestroy(graph));
      ok(cudaGraphLaunch(executable, stream));
    }
    ok(cudaStreamSynchronize(stream));
    alone.lock();
    ok(cudaGraphExecDestroy(executable));
    DETSHIM_CU(cuModuleUnload)(module);
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(stress)

BOOST_AUTO_TEST_CASE(thirty_two_threads_get_the_same_bits_while_modules_graphs_and_contexts_come_and_go) {
  const std::string image = atomic_image("fatbin");
  const auto undisturbed = [&] {
    const Pair pair(kRows);
    CUmodule module = load_image(image);
    for (int i = 0; i < kRounds * kRunsInRound; ++i) pair.run(module, nullptr);
    return pair.bits();
  };
  const std::string expected = undisturbed();
  std::vector<Pair> pairs;
  std::vector<std::future<void>> threads;
  pairs.reserve(32);
  threads.reserve(32);
  for (int i = 0; i < 32; ++i) pairs.emplace_back(kRows);
  for (const Pair& pair : pairs)
    threads.push_back(std::async(std::launch::async, [&] { churn(pair, image); }));
  for (int i = 0; i < 2; ++i) {
    const std::scoped_lock alone(captures);
    CUcontext context = nullptr;
    BOOST_REQUIRE(call_driver("cuCtxCreate_v2", &context, 0, 0) == CUDA_SUCCESS);
    BOOST_TEST((undisturbed() == expected));
    BOOST_REQUIRE(call_driver("cuCtxDestroy_v2", context) == CUDA_SUCCESS);
  }
  for (auto& thread : threads) thread.get();
  for (const Pair& pair : pairs) BOOST_TEST((pair.bits() == expected));
}

BOOST_AUTO_TEST_CASE(a_long_job_leaves_host_and_gpu_memory_flat) {
  const Pair pair(64);
  cudaStream_t stream = new_stream();
  const auto heap_and_free_gpu_bytes_after = [&](int runs) {
    for (int i = 0; i < runs; ++i) pair.run(atomic_module("fatbin"), stream);
    ok(cudaDeviceSynchronize());
    std::size_t free = 0;
    std::size_t total = 0;
    ok(cudaMemGetInfo(&free, &total));
    return std::pair(heap_bytes_in_use(), free);
  };
  const auto early = heap_and_free_gpu_bytes_after(10'000);
  const auto late = heap_and_free_gpu_bytes_after(100'000);
  BOOST_TEST(late.first < early.first + 100'000);
  BOOST_TEST(late.second >= early.second);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace detshim::test
