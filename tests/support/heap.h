#pragma once

#include <malloc.h>

#include <cstddef>

namespace detshim::test {

inline std::size_t heap_bytes_in_use() noexcept {
#if __GLIBC_PREREQ(2, 33)
  const auto heap = mallinfo2();
#else
  const auto heap = mallinfo();
#endif
  return std::size_t{0} + heap.uordblks + heap.hblkhd;
}

}  // namespace detshim::test
