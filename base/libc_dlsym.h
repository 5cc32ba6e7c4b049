// The C library's own dlsym. Inside the preload a plain call would enter detshim's hook.
#pragma once

#include <dlfcn.h>

#include <atomic>

namespace detshim {

using Dlsym = void* (*)(void*, const char*);

// Takes no lock and allocates nothing: allocators and sanitizers call dlsym while they start up.
inline Dlsym libc_dlsym() {
  static std::atomic<Dlsym> cached{nullptr};
  Dlsym function = cached.load(std::memory_order_relaxed);
  if (!function) {
    function = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
    cached.store(function, std::memory_order_relaxed);
  }
  return function;
}

}  // namespace detshim
