// Runs the primitives directly, with and without scratch.
#pragma once

#include "runtime/queue.h"

namespace detshim::test {

inline Queue queue_with_scratch(CUstream stream = nullptr) {
  static DeviceContext context(std::size_t{128} << 20);
  return {context, stream};
}

inline Queue queue_without_scratch() {
  static DeviceContext context(0);
  return {context, nullptr};
}

}  // namespace detshim::test
