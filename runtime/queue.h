// Where a plan puts its work: a stream of the current context, or the nodes of a graph.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/device_context.h"
#include "runtime/launch.h"
#include "runtime/recording.h"

namespace detshim {

class Queue {
 public:
  Queue(DeviceContext& context, CUstream stream) : context_(context), stream_(stream) {}
  Queue(DeviceContext& context, Recording& recording) : context_(context), recording_(&recording) {}

  // Tells relaunch() what it is to launch. Its arguments are in `parameters`, not in `extra`.
  void stand_in_for(const Launch& original) { original_ = &original; }

  // Each kernel takes a struct, and may take an op's description after it. Only one whose name ends in
  // "shared" may have over 48 KiB of shared memory.
  template <class Params>
  void launch(KernelName name, std::int64_t blocks, int threads, Params params, const void* op = nullptr,
              unsigned shared_bytes = 0) {
    std::array<void*, 2> parameters{&params, const_cast<void*>(op)};
    launch_bytes(name, blocks, threads, shared_bytes, parameters.data());
  }

  // Any kernel. The queue decides the stream.
  void launch(CUfunction function, CUlaunchConfig config, void** parameters);

  // The program's own kernel, on another grid and with each parameter's new bytes, or none to keep it.
  void relaunch(const Grid& grid, std::vector<std::string> changed);

  [[nodiscard]] DeviceContext& context() const { return context_; }
  [[nodiscard]] CUstream stream() const { return stream_; }
  [[nodiscard]] Recording* recording() const { return recording_; }

  // Whether the work goes into a graph, captured or made by hand, and so may run any number of times.
  [[nodiscard]] bool makes_graph() const { return recording_ || is_capturing(stream_); }

  void zero(void* memory, std::size_t bytes);

  // An empty lease if `bytes` is 0 or more than is free. Callers must then reach the same bits without it.
  ScratchArena::Lease scratch(std::size_t bytes);

  // Whether a request for scratch was turned down.
  [[nodiscard]] bool ran_short() const { return ran_short_; }

 private:
  void launch_bytes(KernelName name, std::int64_t blocks, int threads, unsigned shared_bytes,
                    void** parameters);

  DeviceContext& context_;
  CUstream stream_ = nullptr;
  Recording* recording_ = nullptr;
  const Launch* original_ = nullptr;
  bool ran_short_ = false;
};

}  // namespace detshim
