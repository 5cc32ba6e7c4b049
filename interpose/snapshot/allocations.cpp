#include "interpose/snapshot/allocations.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/lasting.h"
#include "runtime/driver.h"

namespace detshim {
namespace {

unsigned attribute_of(CUdeviceptr address, CUpointer_attribute attribute) {
  unsigned value = 0;
  return driver().PointerGetAttribute(&value, attribute, address) == CUDA_SUCCESS ? value : 0;
}

// The start and size of all that has ever been mapped.
auto& host_ranges() {
  return immortal<std::pair<std::mutex, std::set<std::pair<CUdeviceptr, std::size_t>>>>();
}

}  // namespace

bool is_on_gpu(CUdeviceptr address) {
  return attribute_of(address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == CU_MEMORYTYPE_DEVICE;
}

void note_host_range(CUdeviceptr start, std::size_t bytes) {
  const std::scoped_lock lock(host_ranges().first);
  host_ranges().second.emplace(start, bytes);
}

bool is_shared_with_host(CUdeviceptr address) {
  if (attribute_of(address, CU_POINTER_ATTRIBUTE_IS_MANAGED) != 0) return true;
  if (attribute_of(address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) != CU_MEMORYTYPE_HOST) return false;
  // A struct's padding often holds an old pointer to the driver's own buffers.
  const std::scoped_lock lock(host_ranges().first);
  return std::ranges::any_of(host_ranges().second,
                             [address](const auto& range) { return address - range.first < range.second; });
}

}  // namespace detshim
