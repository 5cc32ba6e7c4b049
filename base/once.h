// Work that is done once. std::call_once will not do: an exception that passes through the C library's part
// of it meets the system's unwinder as well as detshim's private one, and aborts the process.
#pragma once

#include <atomic>
#include <mutex>

namespace detshim {

class Once {
 public:
  // If `work` throws, the next call tries again.
  template <class Work>
  void operator()(const Work& work) {
    if (is_done_.load(std::memory_order_acquire)) return;
    const std::scoped_lock lock(mutex_);
    if (is_done_.load(std::memory_order_relaxed)) return;
    work();
    is_done_.store(true, std::memory_order_release);
  }

 private:
  std::atomic<bool> is_done_{false};
  std::mutex mutex_;
};

}  // namespace detshim
