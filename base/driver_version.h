// Which CUDA drivers detshim works with. Versions are as cuDriverGetVersion gives them.
#pragma once

#include <string>

#include "base/formatted.h"

namespace detshim {

inline constexpr const char* kDriverFile = "libcuda.so.1";

// The first that tells a kernel's parameter sizes.
inline constexpr int kOldestDriver = 12040;

inline std::string cuda_release(int version) {
  return formatted("{}.{}", version / 1000, version % 1000 / 10);
}

inline std::string driver_too_old(int version, int needed) {
  return formatted(
      "the NVIDIA driver is for CUDA {}, and this build of detshim needs one for CUDA {} or later",
      cuda_release(version), cuda_release(needed));
}

}  // namespace detshim
