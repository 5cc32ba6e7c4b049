// A memset as a kernel, since a graph's kernel node can never become another kind. With no bytes it does
// nothing.
#pragma once

#include <cstddef>

namespace detshim {

struct ZeroParams {
  void* memory = nullptr;
  std::size_t bytes = 0;
};

}  // namespace detshim
