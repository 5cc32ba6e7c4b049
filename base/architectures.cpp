#include "base/architectures.h"

#include <algorithm>

#include "base/text.h"

namespace detshim {

std::string_view built_architectures() { return DETSHIM_ARCHITECTURES; }

bool has_code_for(int gpu, std::string_view architectures) {
  const std::vector<std::string> all = split(architectures, ",");
  return std::ranges::any_of(all, [&](const std::string& name) {
    const int built = std::stoi(name);
    if (name.ends_with('a')) return built == gpu;
    const bool has_portable_ptx = name == all.back() && !name.ends_with('f');
    return built <= gpu && (built / 10 == gpu / 10 || has_portable_ptx);
  });
}

std::string no_code_for(int gpu, std::string_view architectures) {
  constexpr int kOldestGpu = 70;
  const std::string built(architectures);
  const std::string wanted = std::to_string(gpu);
  const std::string fault = "this build of detshim has no code for the GPU's sm_" + wanted +
                            ", only for sm_" + replaced(built, ",", ", sm_");
  if (gpu < kOldestGpu) return fault + "; any build needs sm_" + std::to_string(kOldestGpu) + " or later";
  return fault + "; rebuild it with 'DETSHIM_ARCHITECTURES=" + built + "," + wanted +
         " scripts/build.sh', or with the CMake option of that name" + (gpu < 75 ? ", using CUDA 12" : "");
}

}  // namespace detshim
