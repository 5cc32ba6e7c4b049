// Memory for what launches read and what is never freed. It lies side by side, because the framework's work
// between two launches evicts both the data and the page's translation.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

namespace detshim {

void* lasting_bytes(std::size_t bytes, std::size_t alignment);

template <class T, class... Args>
T* make_lasting(Args&&... args) {
  return new (lasting_bytes(sizeof(T), alignof(T))) T{std::forward<Args>(args)...};
}

// The one T. It is never destroyed, because other threads may still launch kernels while the process exits.
template <class T>
T& immortal() {
  static T* const one = new T;
  return *one;
}

}  // namespace detshim
