// The job with which detshim doctor tries the patcher on a GPU, in strict mode.
#include <map>

#include "cli/commands.h"
#include "cli/patch_trials.h"
#include "cli/program_driver.h"
#include "gpu_code/image.h"
#include "rewrite/sass/generation.h"

namespace detshim::cli {
namespace {

class PatchTest {
 public:
  explicit PatchTest(int gpu) {
    CUdevice device = 0;
    CUcontext context = nullptr;
    driver_.call("cuInit", 0);
    driver_.call("cuDeviceGet", &device, gpu);
    driver_.call("cuDevicePrimaryCtxRetain", &context, device);
    driver_.call("cuCtxSetCurrent", context);
    driver_.call("cuMemAlloc_v2", &memory_, kMostBytes);
    for (const sass::Generation& generation : sass::kGenerations) {
      if (!generation.runs_on(driver_.architecture_of(device))) continue;
      const std::string cubin = cubin_of(patch_trials_code()[0].second, generation.architecture);
      driver_.call("cuModuleLoadData", &modules_[generation.architecture], cubin.data());
    }
    if (modules_.empty()) throw std::runtime_error("no machine code for this GPU can be patched");
  }

  [[nodiscard]] bool passes() const {
    for (const Trial& trial : kTrials) {
      for (const int segments : Workload::kSegments) {
        const Workload work(trial, segments);
        for (const auto& [architecture, module] : modules_) {
          if (is_exact(module, trial, work)) continue;
          print_error(formatted("{} for sm_{} gave a wrong sum", trial.kernel, architecture));
          return false;
        }
      }
    }
    return true;
  }

 private:
  static constexpr std::size_t kMostBytes = 32 << 20;

  // A few warps meet the shortest delays, and a full GPU the longest.
  [[nodiscard]] bool is_exact(CUmodule module, const Trial& trial, const Workload& work) const {
    CUfunction kernel = nullptr;
    driver_.call("cuModuleGetFunction", &kernel, module, trial.kernel);
    for (const auto& [blocks, threads] : {std::pair(4096U, 256U), {512U, 1024U}, {48U, 32U}}) {
      for (const bool reads_past_sums : {false, true}) {
        std::vector<unsigned long long> arguments = work.arguments(memory_, reads_past_sums);
        std::vector<void*> parameters(arguments.size());
        std::ranges::transform(arguments, parameters.begin(), [](auto& one) { return &one; });
        std::string result(work.after.size(), '\0');
        driver_.call("cuMemcpyHtoD_v2", memory_, work.before.data(), work.before.size());
        driver_.call("cuLaunchKernel", kernel, blocks, 1U, 1U, threads, 1U, 1U, 0U, CUstream{},
                     parameters.data(), static_cast<void**>(nullptr));
        driver_.call("cuMemcpyDtoH_v2", result.data(), memory_, result.size());
        if (result != work.after) return false;
      }
    }
    return true;
  }

  ProgramDriver driver_;
  CUdeviceptr memory_ = 0;
  std::map<int, CUmodule> modules_;  // by architecture
};

}  // namespace

int patch_test(int gpu) {
  std::optional<PatchTest> test;
  try {
    test.emplace(gpu);
  } catch (const std::runtime_error& error) {
    print_error(error.what());
    return kJobToldNothing;
  }
  return test->passes() ? 0 : kWrongSum;
}

}  // namespace detshim::cli
