// The job that detshim doctor runs, with and without the library: an atomic sum, several times.
#include "cli/self_test.h"

#include <cmath>
#include <random>
#include <set>

#include "base/formatted.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/program_driver.h"
#include "formats/settings.h"

namespace detshim::cli {
namespace {

constexpr std::int64_t kRows = 1 << 18;
constexpr std::int64_t kSegments = 64;
constexpr unsigned kThreads = 256;
constexpr int kRuns = 8;
constexpr double kTolerance = 1e-4;  // loose enough for atomics, and less than most single terms

// The first has a signature, and the second is left to the rewriter.
constexpr std::array<std::array<const char*, 2>, 2> kKernels{
    {{"a kernel with a signature",
      "_ZN10tensorflow27UnsortedSegmentCustomKernelIflNS_14AtomicSumOpGpuEEEvlllPKT0_PKT_PS5_"},
     {"a kernel without one", "self_test_sum"}}};

class Sum {
 public:
  Sum() {
    CUdevice device = 0;
    CUcontext context = nullptr;
    driver_.call("cuInit", 0);
    driver_.call("cuDeviceGet", &device, 0);
    driver_.call("cuDevicePrimaryCtxRetain", &context, device);
    driver_.call("cuCtxSetCurrent", context);
    std::mt19937 generator;
    std::vector<std::int64_t> ids(kRows);
    std::vector<float> data(kRows);
    for (std::int64_t row = 0; row < kRows; ++row) {
      ids[row] = static_cast<std::int64_t>(generator() % kSegments);
      data[row] = std::uniform_real_distribution<float>(0, 1)(generator);
      reference_[ids[row]] += data[row];
    }
    ids_ = upload(ids);
    data_ = upload(data);
  }

  CUfunction load(const char* symbol) const {
    const std::string ptx = replaced(std::string(self_test_code()[0].second), "NAME", symbol);
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    driver_.call("cuModuleLoadData", &module, ptx.c_str());
    driver_.call("cuModuleGetFunction", &kernel, module, symbol);
    return kernel;
  }

  // Throws if the result is wrong.
  std::vector<float> run(CUfunction kernel) {
    std::vector<float> result(kSegments);
    std::array sizes{kRows, std::int64_t{1}, kSegments};
    CUdeviceptr out = upload(result);
    std::array<void*, 6> parameters{sizes.data(), &sizes[1], &sizes[2], &ids_, &data_, &out};
    driver_.call("cuLaunchKernel", kernel, unsigned{kRows / kThreads}, 1U, 1U, kThreads, 1U, 1U, 0U,
                 CUstream{}, parameters.data(), static_cast<void**>(nullptr));
    driver_.call("cuMemcpyDtoH_v2", result.data(), out, result.size() * sizeof(float));
    for (std::size_t i = 0; i < result.size(); ++i) {
      if (!(std::abs(result[i] - reference_[i]) <= kTolerance * reference_[i]))
        throw std::runtime_error(formatted("the GPU gave {} for a sum of {:.3f}", result[i], reference_[i]));
    }
    return result;
  }

 private:
  template <class T>
  CUdeviceptr upload(const std::vector<T>& values) const {
    CUdeviceptr memory = 0;
    driver_.call("cuMemAlloc_v2", &memory, values.size() * sizeof(T));
    driver_.call("cuMemcpyHtoD_v2", memory, values.data(), values.size() * sizeof(T));
    return memory;
  }

  ProgramDriver driver_;
  std::array<double, kSegments> reference_{};
  CUdeviceptr ids_ = 0;
  CUdeviceptr data_ = 0;
};

}  // namespace

int self_test() {
  const bool is_control = read_settings(environ).mode == Mode::off;
  Sum sum;
  for (const auto& [label, symbol] : kKernels) {
    CUfunction kernel = sum.load(symbol);
    std::set<std::vector<float>> results;
    for (int run = 0; run < kRuns; ++run) results.insert(sum.run(kernel));
    say(formatted("{:8}{}, {} detshim: {} distinct in {} runs", "", label, is_control ? "without" : "with",
                  results.size(), kRuns));
    if (!is_control && results.size() > 1) throw std::runtime_error("the results differ");
  }
  return 0;
}

}  // namespace detshim::cli
