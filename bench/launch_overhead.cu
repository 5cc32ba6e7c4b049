// Times launches of an empty kernel through each kind of hook and past it, and prints a JSON row for each.
// Run it under the preload.
#include <alloca.h>
#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "base/libc_dlsym.h"

namespace {

constexpr int kRounds = 3001;
constexpr int kLaunchesInRound = 100;  // too few to fill the driver's queue

__global__ void nothing() {}

void require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "launch_overhead: %s\n", otherwise);
  std::exit(1);
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());  // NOLINT(*-use-ranges): nvcc builds this as C++17
  return values[values.size() / 2];
}

// Prints the nanoseconds that `hooked` adds.
template <class Function, class... Args>
void compare(const char* route, Function* hooked, void* plain, Args... args) {
  require(plain && reinterpret_cast<void*>(hooked) != plain, "libdetshim.so is not preloaded");
  std::mt19937 generator(1);
  const auto time = [&](Function* launch) __attribute__((noinline)) {
    // Where the driver's frames lie on the stack moves its time by more than a hook does, so that is varied.
    *static_cast<volatile char*>(alloca(1 + generator() % 4096)) = 0;
    require(cudaDeviceSynchronize() == cudaSuccess, "a kernel failed");
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kLaunchesInRound; ++i) require(launch(args...) == 0, "a launch failed");
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() /
           kLaunchesInRound;
  };
  std::vector<double> without(kRounds);
  std::vector<double> added(kRounds);
  for (int round = 0; round < kRounds; ++round) {
    if (round % 2 == 0) added[round] = time(hooked);
    without[round] = time(reinterpret_cast<Function*>(plain));
    if (round % 2 != 0) added[round] = time(hooked);
    added[round] -= without[round];
  }
  std::printf("{\"name\": \"%s\", \"baseline\": %f, \"added\": %f}\n", route, median(without), median(added));
}

}  // namespace

int main() {
  using DriverLaunch = decltype(cuLaunchKernel);
  using RuntimeLaunch = cudaError_t(const void*, dim3, dim3, void**, std::size_t, cudaStream_t);
  const auto* kernel = reinterpret_cast<const void*>(&nothing);
  CUfunction function = nullptr;
  CUstream stream = nullptr;
  require(cudaStreamCreate(&stream) == cudaSuccess && cudaGetFuncBySymbol(&function, kernel) == cudaSuccess,
          "there is no usable GPU");
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL);
  void* runtime = dlopen(("libcudart.so." + std::to_string(CUDART_VERSION / 1000)).c_str(), RTLD_LAZY);
  const auto unhooked = detshim::libc_dlsym();
  const auto through_driver = [&](const char* route, void* hooked) {
    compare(route, reinterpret_cast<DriverLaunch*>(hooked), unhooked(driver, "cuLaunchKernel"), function, 1,
            1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
  };

  through_driver("cuLaunchKernel, looked up", dlsym(driver, "cuLaunchKernel"));
  through_driver("cuLaunchKernel, linked", unhooked(RTLD_DEFAULT, "cuLaunchKernel"));
  compare<RuntimeLaunch>("cudaLaunchKernel, linked, on top of the first row", &cudaLaunchKernel,
                         unhooked(runtime, "cudaLaunchKernel"), kernel, dim3(), dim3(), nullptr, 0, stream);
}
