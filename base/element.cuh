// What every kernel needs.
#pragma once

#include "base/element.h"

namespace detshim {

inline constexpr unsigned kAllLanes = 0xffffffff;

// Loads from memory that no thread of this kernel writes.
template <int N, class T>
__device__ __forceinline__ Pack<T, N> load_pack(const T* address) {
  Pack<T, N> pack;
  if constexpr (N == 1) {
    pack.at[0] = __ldg(address);
  } else {
    static_assert(sizeof(pack) == sizeof(uint4));
    const uint4 raw = __ldg(reinterpret_cast<const uint4*>(address));
    memcpy(static_cast<void*>(&pack), &raw, sizeof(pack));
  }
  return pack;
}

}  // namespace detshim
