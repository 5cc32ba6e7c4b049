// usage: rewriter_probe KERNEL SEGMENTS [aliased | cubin | managed | quit]
// Runs one kernel of atomic_kernels.cu, and prints a hash of its result and its error.
#include <fmt/format.h>

#include "tests/support/atomic_kernels.h"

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
  launch.run();
  if (how == "managed") ok(cudaMemcpy(out.data(), launch.out, bytes, cudaMemcpyDefault));
  ok(cudaStreamSynchronize(nullptr));
  fmt::print("hash {} error {}\n", std::hash<std::string>()(out.bits()),
             relative_error(out.values(), problem.reference));
  std::fflush(stdout);
  if (how == "quit") std::_Exit(0);
}
