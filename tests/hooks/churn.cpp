// A long, busy job on the fake driver: churn PTX THREADS ROUNDS LAUNCHES. Each thread has a stream, and in
// each round loads a module, launches, captures a graph and unloads. Every other thread also makes a context
// a round. It prints the heap in use and the driver's resources after a tenth of the rounds, and at the end.
#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <barrier>
#include <bit>
#include <cstdio>
#include <fstream>
#include <string>
#include <thread>

#include "tests/hooks/fake_driver.h"
#include "tests/support/heap.h"

extern "C" int fake_resources_made();

namespace {

void check(CUresult status) {
  if (status != CUDA_SUCCESS) std::abort();
}

class Worker {
 public:
  Worker(const std::string& ptx, std::uintptr_t index, bool has_own_contexts)
      : ptx_(ptx), stream_(0x1000 + index), has_own_contexts_(has_own_contexts) {}

  void run_round(int round, int launches) {
    CUcontext context = nullptr;
    if (has_own_contexts_) check(cuDevicePrimaryCtxRetain(&context, 0));
    CUmodule module = nullptr;
    check(cuModuleLoadData(&module, ptx_.c_str()));
    // A driver need not use a handle again soon.
    auto& kernels = handles_[round % handles_.size()];
    for (FakeKernel& kernel : kernels) kernel.module = std::bit_cast<std::uintptr_t>(module);
    for (int i = 0; i < launches; ++i) launch(kernels[i % kernels.size()], stream_);
    for (FakeKernel& kernel : kernels) launch(kernel, kCapturingStream);
    CUDA_KERNEL_NODE_PARAMS node{};
    node.func = reinterpret_cast<CUfunction>(&kernels.back());
    if (!node_) {
      CUgraph graph = nullptr;
      check(cuGraphCreate(&graph, 0));
      check(cuGraphAddKernelNode(&node_, graph, nullptr, 0, &node));
    } else {
      check(cuGraphKernelNodeSetParams(node_, &node));
    }
    check(cuGraphLaunch(nullptr, nullptr));
    check(cuGraphDestroy(nullptr));
    // As libraries do to see whether another is loaded.
    dlclose(dlopen("libcuda.so.1", RTLD_LAZY));
    check(cuModuleUnload(module));
    if (has_own_contexts_) check(cuCtxDestroy(context));
  }

 private:
  // One to redirect, one to rewrite and one to pass.
  using Kernels = std::array<FakeKernel, 3>;

  void launch(FakeKernel& kernel, std::uintptr_t stream) {
    std::array<void*, 6> parameters{};
    for (std::size_t i = 0; i < parameters.size(); ++i) parameters[i] = &values_[i];
    check(cuLaunchKernel(reinterpret_cast<CUfunction>(&kernel), 1, 1, 1, 1, 1, 1, 0,
                         std::bit_cast<CUstream>(stream), parameters.data(), nullptr));
  }

  const std::string& ptx_;
  std::uintptr_t stream_;
  bool has_own_contexts_;
  CUgraphNode node_ = nullptr;
  std::array<long, 6> values_{100, 4, 10, 0x1000, 0x2000, 0x3000};
  std::vector<Kernels> handles_{
      1000,
      Kernels{{{kSegmentSumSymbol, {8, 8, 8, 8, 8, 8}}, {kRewritableSymbol, {8, 8, 8, 8, 8, 8}}, {"plain"}}}};
};

void print_use() noexcept {
  std::printf("%zu %d\n", detshim::test::heap_bytes_in_use(), fake_resources_made());
}

}  // namespace

int main(int, char** argv) {
  std::ifstream file(argv[1]);
  const std::string ptx = std::string(std::istreambuf_iterator<char>(file), {}) + ".entry plain() { ret; }";
  const int threads = std::stoi(argv[2]);
  const int rounds = std::stoi(argv[3]);
  const int launches = std::stoi(argv[4]);
  CUcontext shared = nullptr;
  check(cuDevicePrimaryCtxRetain(&shared, 0));
  std::barrier measure(threads, &print_use);
  std::vector<std::jthread> all;
  all.reserve(threads);
  for (int index = 0; index < threads; ++index) {
    all.emplace_back([&, index] {
      check(cuCtxSetCurrent(shared));
      Worker worker(ptx, index, index % 2 == 1);
      for (int round = 1; round <= rounds; ++round) {
        worker.run_round(round, launches);
        if (round == rounds / 10 || round == rounds) measure.arrive_and_wait();
      }
    });
  }
}
