// What the choice of an engine needs to know about the current context's GPU.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/driver.h"

namespace detshim::cudnn {

// Such as 90 for sm_90. Nothing if the driver will not say.
inline std::optional<int> current_architecture() {
  try {
    return architecture_of(current_device());
  } catch (const DriverError&) {
    return std::nullopt;
  }
}

// 0 if the driver will not say.
inline std::int64_t free_gpu_bytes() {
  try {
    const RelaxedCapture relaxed;
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    detshim::check(driver().MemGetInfo(&free_bytes, &total_bytes), "get the free memory");
    return static_cast<std::int64_t>(free_bytes);
  } catch (const DriverError&) {
    return 0;
  }
}

}  // namespace detshim::cudnn
