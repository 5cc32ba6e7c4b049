#include "runtime/launch.h"

#include <algorithm>

#include "base/declined.h"

namespace detshim {

std::vector<const void*> Launch::addresses(std::span<const std::size_t> offsets,
                                           std::span<const std::size_t> sizes) const {
  std::vector<const void*> all(sizes.size());
  if (all.empty() || (parameters && !extra)) {
    std::copy_n(parameters, all.size(), all.begin());
    return all;
  }
  const char* buffer = nullptr;
  std::size_t size = 0;
  for (void** item = extra; item && *item != CU_LAUNCH_PARAM_END; item += 2) {
    const auto tag = reinterpret_cast<std::uintptr_t>(item[0]);
    if (tag == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = static_cast<const char*>(item[1]);
    if (tag == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) size = *static_cast<const std::size_t*>(item[1]);
  }
  if (parameters || !buffer || size < offsets.back() + sizes.back()) {
    throw Declined("its arguments are missing, cut short or given twice");
  }
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = buffer + offsets[i];
  return all;
}

}  // namespace detshim
