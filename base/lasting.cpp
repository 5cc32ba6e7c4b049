#include "base/lasting.h"

#include <memory_resource>
#include <mutex>

namespace detshim {

void* lasting_bytes(std::size_t bytes, std::size_t alignment) {
  constexpr std::size_t kFirstBlock = 64 << 10;
  struct Store {
    std::mutex mutex;
    std::pmr::monotonic_buffer_resource memory{kFirstBlock};
  };
  static auto* store = new Store;
  const std::scoped_lock lock(store->mutex);
  return store->memory.allocate(bytes, alignment);
}

}  // namespace detshim
