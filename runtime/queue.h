// Where a replacement puts its work: one stream of the current context.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/device_context.h"

namespace detshim {

class Queue {
 public:
  Queue(DeviceContext& context, CUstream stream) : context_(context), stream_(stream) {}

  // Each kernel takes a struct, and may take an op family's description after it. Only one whose name ends in
  // "shared" may have over 48 KiB of shared memory.
  template <class Params>
  void launch(KernelName name, std::int64_t blocks, int threads, Params params, const void* family = nullptr,
              unsigned shared_bytes = 0) {
    std::array<void*, 2> parameters{&params, const_cast<void*>(family)};
    launch_bytes(name, blocks, threads, shared_bytes, parameters.data());
  }

  [[nodiscard]] DeviceContext& context() const { return context_; }

  [[nodiscard]] bool is_capturing() const { return detshim::is_capturing(stream_); }

  void zero(void* memory, std::size_t bytes);

  // An empty lease if `bytes` is 0 or more than is free. Callers must then reach the same bits without it.
  ScratchArena::Lease scratch(std::size_t bytes);

  // Whether a request for scratch was turned down.
  [[nodiscard]] bool ran_short() const { return ran_short_; }

 private:
  void launch_bytes(KernelName name, std::int64_t blocks, int threads, unsigned shared_bytes,
                    void** parameters);

  DeviceContext& context_;
  CUstream stream_;
  bool ran_short_ = false;
};

}  // namespace detshim
