// Times small scatters that are replayed from a graph or spread over streams, and prints a JSON row for each.
// Run it with and without the preload.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "tests/support/atomic_kernels.h"
#include "tests/support/graphs.h"

namespace {

using namespace detshim;
using namespace detshim::test;

struct Case {
  const char* title;
  int rows;
  int width;
  int segments;
};

constexpr Case kCases[] = {{"1k x 64 into 100", 1024, 64, 100}, {"16k x 16 into 1k", 16'384, 16, 1000}};
constexpr int kLaunches = 32;  // in a graph, or side by side

// By the host's clock, because no pair of events spans several streams.
template <class Work>
void print_time(const Case& one, const char* route, const Work& work) {
  constexpr int kRepeats = 20;
  std::array<double, 15> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kRepeats; ++i) work();
    ok(cudaDeviceSynchronize());
    time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  fmt::print("{{\"name\": \"{}, {}\", \"us\": {}}}\n", one.title, route,
             times[times.size() / 2] / (kRepeats * kLaunches));
}

void time_routes(const Case& one, const std::array<cudaStream_t, kLaunches>& streams) {
  const AtomicProblem problem(DType::f32, one.rows, one.width, one.segments);
  std::vector<DeviceArray> outputs;
  std::array<AtomicLaunch, kLaunches> launches{};
  for (AtomicLaunch& launch : launches) {
    outputs.push_back(problem.zeros());
    launch = problem.launch(function_in(atomic_module("fatbin"), "plain_f32"), outputs.back());
    launch.threads = 256;
    launch.blocks = one.rows * one.width / 256;
    launch.shared_bytes = 0;
  }
  print_time(one, "on 32 streams", [&] {
    for (int i = 0; i < kLaunches; ++i) launches[i].run(streams[i]);
  });

  CUgraph graph = captured(streams[0], [&] {
    for (AtomicLaunch& launch : launches) launch.run(streams[0]);
  });
  CUgraphExec executable = instantiate(graph);
  print_time(one, "from a graph", [&] { ok(cudaGraphLaunch(executable, streams[0])); });
  ok(cudaGraphExecDestroy(executable));
  ok(cudaGraphDestroy(graph));
}

}  // namespace

int main() {
  if (!has_sm_90()) {
    fmt::print(stderr, "The small scatters need an sm_90 GPU.\n");
    return 0;
  }
  std::array<cudaStream_t, kLaunches> streams{};
  std::ranges::generate(streams, new_stream);
  for (const Case& one : kCases) time_routes(one, streams);
}
