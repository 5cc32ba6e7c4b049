// Decides what becomes of a launch, whichever entry point it came through.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <tuple>

#include "interpose/launch/kernel.h"
#include "runtime/device_context.h"
#include "runtime/plan.h"

namespace detshim {

// `original` makes the launch as the program asked for it.
CUresult dispatch(const Launch& launch, const std::function<CUresult()>& original);

// Turns a plan into graph nodes, while the context is current. Throws Declined if it cannot.
using Recorder = std::function<void(const Kernel&, const Plan&, DeviceContext&)>;

// The same for a kernel node that is set by hand. A null context is the current one. Returns whether a plan
// was recorded in its place.
bool dispatch_node(const Launch& launch, CUcontext context, const Recorder& record);

// Set while stream_used_by() drops this thread's launches.
inline constinit thread_local std::optional<CUstream>* dropped_launch_stream = nullptr;

// How many launches this thread has brought to the hooks.
inline constinit thread_local std::uint64_t launches_on_this_thread = 0;

// Stands before a launch's handler, and keeps from it the launches that need counting and nothing else.
template <auto kHandler>
struct Screened;

template <class Real, class... Args, CUresult (*kHandler)(Real, Args...)>
struct Screened<kHandler> {
  [[gnu::always_inline]] static CUresult handle(Real real, Args... args) {
    ++launches_on_this_thread;
    CUfunction kernel = std::get<CUfunction>(std::tuple(args...));
    // A training step has hundreds of kernels, so what belongs to one is seldom in the cache. The driver's
    // record arrives during the lookup, and the counter during the launch.
    __builtin_prefetch(kernel);
    Tally* counter = counters_by_handle.find(kernel);
    if (!counter || dropped_launch_stream) [[unlikely]]
      return kHandler(real, args...);
    __builtin_prefetch(counter, 1);
    const CUresult status = real(args...);
    counter->add();
    return status;
  }
};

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
