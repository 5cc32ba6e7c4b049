// Decides what becomes of a launch, whichever entry point it came through.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "interpose/kernels.h"
#include "kernel_db/arguments.h"

namespace detshim {

struct Launch {
  CUfunction handle;
  CUlaunchConfig config;  // its stream is never the null stream of a per-thread entry point
  void** parameters;
  void** extra;

  [[nodiscard]] std::uint64_t grid_blocks() const {
    return std::uint64_t{config.gridDimX} * config.gridDimY * config.gridDimZ;
  }
  [[nodiscard]] LaunchShape shape() const {
    return {{config.gridDimX, config.gridDimY, config.gridDimZ},
            {config.blockDimX, config.blockDimY, config.blockDimZ}};
  }
  [[nodiscard]] std::span<const CUlaunchAttribute> attributes() const {
    return {config.attrs, config.attrs ? config.numAttrs : 0};
  }
};

// Throws Declined if they are not all there.
std::vector<const void*> parameter_addresses(const Launch& launch, const Kernel& kernel);

// These return the kernel if it is one to redirect, rewrite or inspect. Any other is counted here.
const Kernel* count_unless_diverted(CUfunction handle);
const Kernel* count_node_unless_rewritten(CUfunction handle);

CUresult divert(const Launch& launch, const Kernel& kernel, const std::function<CUresult()>& original);

// Set while stream_used_by() drops this thread's launches.
inline constinit thread_local std::optional<CUstream>* dropped_launch_stream = nullptr;

// How many launches this thread has brought to dispatch().
inline constinit thread_local std::uint64_t launches_on_this_thread = 0;

template <class Original>
[[gnu::always_inline]] inline CUresult dispatch(const Launch& launch, const Original& original) {
  ++launches_on_this_thread;
  if (dropped_launch_stream) [[unlikely]] {
    *dropped_launch_stream = launch.config.hStream;
    return CUDA_SUCCESS;
  }
  if (Tally* counter = counters_by_handle.find(launch.handle)) [[likely]] {
    // A training step has hundreds of kernels, so their counters are seldom in the cache.
    __builtin_prefetch(counter, 1);
    const CUresult status = original();
    counter->add();
    return status;
  }
  const Kernel* kernel = count_unless_diverted(launch.handle);
  return kernel ? divert(launch, *kernel, std::cref(original)) : original();
}

// While it lives, kernels without a signature that this thread launches count as deterministic. It is for
// cuDNN, whose kernels often have atomics that a deterministic engine does not use.
class Vouching {
 public:
  Vouching();
  ~Vouching();
  Vouching(const Vouching&) = delete;
  Vouching& operator=(const Vouching&) = delete;
};

// Runs `call` and drops the kernels that it launches. Returns the stream that they were meant for.
std::optional<CUstream> stream_used_by(const std::function<void()>& call);

}  // namespace detshim
