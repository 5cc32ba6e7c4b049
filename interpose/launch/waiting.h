// Waiting for the GPU, for the few things that must: a load, a replay and a verification. The GPU's work may
// itself be waiting for what this thread has yet to do, so such a wait must be able to end.
#pragma once

#include <cuda.h>

#include <chrono>
#include <functional>

namespace detshim {

inline constexpr std::chrono::seconds kPatience{5};

// From now on the GPU may hold work that does not end by itself. Until then no clock decides anything.
void note_waiting_work();
bool may_hold_waiting_work();

// Waiting for a context would break its captures, so they are counted. These make the call.
CUresult begin_capture(const std::function<CUresult()>& call);
CUresult end_capture(const std::function<CUresult()>& call);
bool is_any_capturing();

// Waits for the current context's work. Returns false if it gave up, or may not wait. Throws DriverError.
bool wait_for_gpu();

}  // namespace detshim
