// Addresses in code about which a hook has nothing left to learn, so that it can step aside.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>

namespace detshim {

class KnownAddresses {
 public:
  [[nodiscard]] bool contains(const void* address) const {
    return std::ranges::any_of(
        slots_, [address](const auto& slot) { return slot.load(std::memory_order_relaxed) == address; });
  }

  void add(const void* address) {
    for (auto& slot : slots_) {
      const void* held = nullptr;
      if (slot.compare_exchange_strong(held, address) || held == address) return;
    }
  }

  // Another library may take an unloaded one's addresses.
  void clear() {
    for (auto& slot : slots_) slot.store(nullptr);
  }

 private:
  std::array<std::atomic<const void*>, 4> slots_{};
};

// Definitions of cudaLaunchKernel that have been seen to reach the driver hooks.
inline constinit KnownAddresses trusted_runtimes;

}  // namespace detshim
