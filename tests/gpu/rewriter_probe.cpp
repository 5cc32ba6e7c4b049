// usage: rewriter_probe KERNEL SEGMENTS [aliased | cubin | crowded | managed | pooled | quit]
// Runs one kernel of atomic_kernels.cu, and prints a hash of its result and its error.
#include <fmt/format.h>

#include "tests/support/atomic_kernels.h"

namespace detshim::test {
namespace {

// Runs a graph of copies of the launch side by side, then turns one into the launch itself and runs it again.
// Returns whether all gave the same.
bool run_crowded(const AtomicProblem& problem, AtomicLaunch launch, const DeviceArray& out) {
  const std::array others{problem.zeros(), problem.zeros(), problem.zeros(), problem.zeros()};
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUgraphExec executable = nullptr;
  ok(cudaGraphCreate(&graph, 0));
  for (const DeviceArray& other : others) {
    AtomicLaunch copy = problem.launch(launch.function, other);
    const CUDA_KERNEL_NODE_PARAMS description = copy.node();
    DETSHIM_CU(cuGraphAddKernelNode)(&node, graph, nullptr, 0, &description);
  }
  std::size_t nodes = 0;
  DETSHIM_CU(cuGraphGetNodes)(graph, nullptr, &nodes);
  ok(cudaGraphInstantiate(&executable, graph));
  ok(cudaGraphLaunch(executable, nullptr));
  const std::string first = others[0].bits();
  const bool agree =
      std::ranges::all_of(others, [&](const DeviceArray& other) { return other.bits() == first; });
  const CUDA_KERNEL_NODE_PARAMS description = launch.node();
  DETSHIM_CU(cuGraphExecKernelNodeSetParams)(executable, node, &description);
  ok(cudaGraphLaunch(executable, nullptr));
  return nodes == others.size() && agree && out.bits() == first;
}

}  // namespace
}  // namespace detshim::test

int main(int count, char** words) {
  using namespace detshim::test;
  if (!has_sm_90()) return 77;
  const std::string how = count > 3 ? words[3] : "";
  const AtomicProblem problem(type_of_kernel(words[1]), 100'000, 4, std::stoi(words[2]));
  const DeviceArray out = problem.zeros();
  AtomicLaunch launch =
      problem.launch(function_in(atomic_module(how == "cubin" ? how : "fatbin"), words[1]), out);
  if (how == "aliased") {
    launch.data = launch.out;
    launch.rows = problem.segments;
  }
  const std::size_t bytes = problem.reference.size() * size_of(problem.dtype);
  if (how == "managed") {
    ok(cudaMallocManaged(&launch.out, bytes));
    ok(cudaMemset(launch.out, 0, bytes));
  }
  // The ids then follow the output in one allocation.
  if (how == "pooled") {
    ok(cudaMalloc(&launch.out, bytes + problem.rows * sizeof(int)));
    ok(cudaMemset(launch.out, 0, bytes));
    launch.ids = static_cast<char*>(launch.out) + bytes;
    ok(cudaMemcpy(launch.ids, problem.ids.data(), problem.rows * sizeof(int), cudaMemcpyDefault));
  }
  if (how != "crowded") {
    launch.run();
  } else if (!run_crowded(problem, launch, out)) {
    return 1;
  }
  if (how == "managed" || how == "pooled") ok(cudaMemcpy(out.data(), launch.out, bytes, cudaMemcpyDefault));
  ok(cudaStreamSynchronize(nullptr));
  fmt::print("hash {} error {}\n", std::hash<std::string>()(out.bits()),
             relative_error(out.values(), problem.reference));
  std::fflush(stdout);
  if (how == "quit") std::_Exit(0);
}
