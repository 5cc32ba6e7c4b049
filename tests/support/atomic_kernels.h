// Loads and launches the kernels of atomic_kernels.cu.
#pragma once

#include <array>
#include <map>

#include "tests/gpu/device_array.h"
#include "tests/support/driver_calls.h"
#include "tests/support/process.h"

namespace detshim::test {

// The fixtures are built for that architecture alone.
inline bool has_sm_90() {
  cudaDeviceProp gpu{};
  return cudaFree(nullptr) == cudaSuccess && cudaGetDeviceProperties(&gpu, 0) == cudaSuccess &&
         gpu.major == 9;
}

inline std::string atomic_image(const std::string& form) {
  return read_file(DETSHIM_ATOMIC_KERNELS "." + form);
}

inline CUmodule load_image(const std::string& image) {
  CUmodule module = nullptr;
  DETSHIM_CU(cuModuleLoadData)(&module, image.c_str());
  return module;
}

// `form` is "fatbin", "ptx", "lineinfo", or "cubin" for one that cannot be rewritten.
inline CUmodule atomic_module(const std::string& form) {
  static std::map<std::string, CUmodule> loaded;
  if (!loaded.contains(form)) loaded[form] = load_image(atomic_image(form));
  return loaded[form];
}

inline CUfunction function_in(CUmodule module, const std::string& name) {
  CUfunction function = nullptr;
  DETSHIM_CU(cuModuleGetFunction)(&function, module, name.c_str());
  return function;
}

inline DType type_of_kernel(const std::string& name) {
  return dtype_named(name.substr(name.rfind('_') + 1)).value();
}

struct AtomicLaunch {
  CUfunction function;
  void* ids;
  void* data;
  void* out;
  int rows;
  int width;
  int segments;
  unsigned blocks = 264;
  unsigned threads = 1024;
  unsigned shared_bytes = 2048;
  std::array<void*, 6> parameters{};

  CUDA_KERNEL_NODE_PARAMS node() {
    parameters = {static_cast<void*>(&ids),
                  static_cast<void*>(&data),
                  static_cast<void*>(&out),
                  &rows,
                  &width,
                  &segments};
    return {function,          blocks,  1,       1,      threads, 1, 1, shared_bytes,
            parameters.data(), nullptr, nullptr, nullptr};
  }

  void run(CUstream stream = nullptr) {
    // Looking it up takes as long as a small launch, and the benchmark times these.
    static const auto launch_kernel = DETSHIM_CU(cuLaunchKernel);
    launch_kernel(function, blocks, 1, 1, threads, 1, 1, shared_bytes, stream, node().kernelParams, nullptr);
  }
};

// Inputs on the GPU, and their sums in float64.
struct AtomicProblem {
  AtomicProblem(DType of, int row_length, int outputs, const std::vector<double>& row_ids,
                const std::vector<double>& values)
      : dtype(of),
        width(row_length),
        segments(outputs),
        rows(static_cast<int>(row_ids.size())),
        ids(DType::i32, row_ids),
        data(of, values),
        reference(std::size_t{1} * outputs * row_length) {
    for (std::size_t i = 0; i < values.size(); ++i)
      reference[static_cast<std::size_t>(row_ids[i / width]) * width + i % width] += values[i];
  }

  AtomicProblem(DType of, int row_count, int row_length, int outputs)
      : AtomicProblem(of, row_length, outputs, random_ids(row_count, outputs),
                      random_values(of, std::size_t{1} * row_count * row_length, 1)) {}

  static std::vector<double> random_ids(int count, int limit) {
    std::mt19937 generator(2);
    std::vector<double> drawn(count);
    for (double& id : drawn) id = static_cast<double>(generator() % limit);
    return drawn;
  }

  [[nodiscard]] DeviceArray zeros() const { return {dtype, reference.size()}; }

  [[nodiscard]] AtomicLaunch launch(CUfunction function, const DeviceArray& out) const {
    return {function, ids.data(), data.data(), out.data(), rows, width, segments};
  }

  [[nodiscard]] DeviceArray run(CUfunction function, unsigned blocks = 264, unsigned threads = 1024) const {
    DeviceArray out = zeros();
    AtomicLaunch shaped = launch(function, out);
    shaped.blocks = blocks;
    shaped.threads = threads;
    shaped.run();
    return out;
  }

  DType dtype;
  int width;
  int segments;
  int rows;
  DeviceArray ids;
  DeviceArray data;
  std::vector<double> reference;
};

}  // namespace detshim::test
