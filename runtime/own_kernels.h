// detshim's kernels in one context, by name.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace detshim {

// Stands for "detshim" and these parts, joined by underscores.
using KernelName = std::initializer_list<std::string_view>;

class OwnKernels {
 public:
  // Loads them all into the current context. One whose name ends in "shared" may have `shared_limit` bytes of
  // shared memory.
  OwnKernels(int architecture, int shared_limit);

  // Throws DriverError if there is none.
  [[nodiscard]] CUfunction find(KernelName name) const;

 private:
  // A name's hash stands for it, so that a launch reads one line of memory here. Once the framework's work
  // has evicted them, the several lines of a std::unordered_map take 100 ns longer.
  struct Slot {
    std::uint64_t hash = 0;
    CUfunction kernel = nullptr;
  };

  // The hash's slot, or the empty one where it belongs.
  [[nodiscard]] std::size_t place_of(std::uint64_t hash) const;

  std::vector<Slot> slots_;
};

}  // namespace detshim
