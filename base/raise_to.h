// An atomic maximum, which C++20 lacks.
#pragma once

#include <atomic>

namespace detshim {

template <class T>
void raise_to(std::atomic<T>& greatest, T value) {
  for (T seen = greatest.load(); seen < value && !greatest.compare_exchange_weak(seen, value);) {
  }
}

}  // namespace detshim
