// A memset as a kernel, since a graph's kernel node can never become another kind. With no bytes it does
// nothing.
#pragma once

#include <cstddef>

namespace detshim {

struct ZeroParams {
  void* memory = nullptr;
  std::size_t bytes = 0;
};

// The argument of a kernel that does nothing, and so carries these bytes into every copy of a graph.
struct Marker {
  char bytes[4096];  // the most that every driver takes
};

}  // namespace detshim
