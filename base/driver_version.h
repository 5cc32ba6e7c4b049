// Which CUDA drivers detshim works with. Versions are as cuDriverGetVersion gives them.
#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <string>

#include "base/formatted.h"

namespace detshim {

inline constexpr const char* kDriverFile = "libcuda.so.1";

// The first that tells a kernel's parameter sizes.
inline constexpr int kOldestDriver = 12040;

inline std::string cuda_release(int version) {
  return formatted("{}.{}", version / 1000, version % 1000 / 10);
}

// `function` is one of the driver's own. Its file's name has the driver's full version in it.
inline std::string driver_identity(const void* function, int version) {
  Dl_info library{};
  std::error_code ignored;
  dladdr(function, &library);
  return formatted(
      "{} {}", version,
      std::filesystem::canonical(library.dli_fname ? library.dli_fname : "", ignored).filename().string());
}

inline std::string driver_too_old(int version, int needed) {
  return formatted(
      "the NVIDIA driver is for CUDA {}, and this build of detshim needs one for CUDA {} or later",
      cuda_release(version), cuda_release(needed));
}

}  // namespace detshim
