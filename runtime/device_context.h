// What detshim keeps in one CUDA context: its kernels and its scratch.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/driver.h"
#include "runtime/own_kernels.h"
#include "runtime/scratch_arena.h"

namespace detshim {

// It frees nothing: everything it holds goes with the context.
class DeviceContext {
 public:
  // Sets up the current context. Loading a kernel can wait for running work, so none is loaded later.
  explicit DeviceContext(std::size_t scratch_limit);

  [[nodiscard]] CUfunction kernel(KernelName name) const { return kernels_.find(name); }
  ScratchArena& scratch() { return scratch_; }

  // The most shared memory that a block can have.
  [[nodiscard]] std::int64_t shared_limit() const { return shared_limit_; }
  [[nodiscard]] int multiprocessors() const { return multiprocessors_; }
  [[nodiscard]] int architecture() const { return architecture_; }

  // Never the same for two contexts.
  [[nodiscard]] unsigned long long id() const { return id_; }

 private:
  int shared_limit_;
  int multiprocessors_;
  int architecture_;
  OwnKernels kernels_;
  ScratchArena scratch_;
  unsigned long long id_ = 0;
};

}  // namespace detshim
