#include "interpose/launch/dispatch.h"

#include <bit>
#include <memory>
#include <variant>

#include "interpose/launch/contexts.h"
#include "interpose/launch/failures.h"
#include "interpose/launch/gate.h"
#include "interpose/launch/observers.h"
#include "interpose/launch/remedy.h"
#include "interpose/launch/verdicts.h"
#include "interpose/launch/verify.h"
#include "interpose/report/startup.h"

namespace detshim {
namespace {

constinit thread_local int vouching = 0;

// Where a kernel is to run: on a stream, or else in a context. Null is the current one.
using Place = std::variant<CUstream, CUcontext>;

CUcontext context_of(const Place& place) {
  if (const auto* context = std::get_if<CUcontext>(&place)) return *context;
  CUcontext context = nullptr;
  return driver().StreamGetCtx(std::get<CUstream>(place), &context) == CUDA_SUCCESS ? context : nullptr;
}

// A CUkernel stands for other code on each architecture. No address has these bits.
const void* key_of(CUfunction handle, int architecture) {
  const auto mark = static_cast<std::uintptr_t>(has_mixed_gpus() ? architecture : 0) << 48;
  return std::bit_cast<const void*>(std::bit_cast<std::uintptr_t>(handle) | mark);
}

[[gnu::cold]] const Kernel* look_up(CUfunction handle, const Place& place) {
  std::string why = "the driver gives no name for them";
  try {
    CUcontext context = context_of(place);
    // This covers a context whose creation no hook saw.
    prepare_context(context);
    const int architecture = architecture_in(context);
    const Kernel* kernel = kernels_by_handle.find(key_of(handle, architecture));
    if (kernel && is_current(handle, *kernel)) return kernel;
    kernel = identify(handle, architecture);
    if (kernel) {
      kernels_by_handle.insert(key_of(handle, architecture), kernel);
      return kernel;
    }
  } catch (const DriverError& error) {
    start_up();
    why = error.what();
  }
  tally({Outcome::not_fixed, "unidentified kernels", why, "unknown"}).add();
  return nullptr;
}

[[gnu::always_inline]] inline const Kernel* kernel_for(CUfunction handle, const Place& place) {
  const Kernel* kernel = kernels_by_handle.find(handle);
  // An unload that no hook saw must never send another kernel's arguments to a replacement.
  if (!kernel || (kernel->redirects && !is_current(handle, *kernel))) [[unlikely]]
    return look_up(handle, place);
  return kernel;
}

const Kernel* judged_by_code(CUfunction handle, const Place& place) {
  const int architecture = architecture_in(context_of(place));
  const Kernel* kernel = fallbacks_by_handle.find(key_of(handle, architecture));
  if (kernel && is_current(handle, *kernel)) return kernel;
  kernel = identify_by_code(handle, architecture);
  fallbacks_by_handle.insert(key_of(handle, architecture), kernel);
  return kernel;
}

bool is_vouched(const Kernel& kernel) { return vouching > 0 && kernel.vouched_counter != kernel.counter; }

// Returns whether it counted the launch.
[[gnu::always_inline]] inline bool count_unless_redirected(const Kernel& kernel) {
  if (kernel.redirects && !is_vouched(kernel)) return false;
  (vouching > 0 ? kernel.vouched_counter : kernel.counter)->add();
  return true;
}

bool needs_counting_only(const Kernel& kernel) {
  return !kernel.is_inspected && !has_mixed_gpus() && kernel.counter == kernel.vouched_counter &&
         kernel.counter->entry().outcome <= Outcome::vouched;
}

// Returns false if the original must run after all. `original` launches it, for verification.
bool apply_on_stream(const Launch& launch, const Kernel& judged, const std::function<CUresult()>& original) {
  bool is_rewritten = false;
  const auto place = [&](const Kernel& kernel, const Plan& plan) {
    bool is_kept = true;
    is_rewritten = kernel.rewritten != nullptr;
    enqueue(launch.config.hStream, [&](Queue& queue) {
      if (needs_verifying(kernel)) {
        is_kept = run_both(kernel, plan, queue, original);
      } else {
        plan.enqueue(queue);
      }
      count_if_slowed(queue);
    });
    return is_kept;
  };
  const auto by_code = [&launch] { return judged_by_code(launch.handle, launch.config.hStream); };
  const bool is_done = apply_remedy(launch, judged, {false, by_code, std::cref(place)});
  // A launch can wait too, as under CUDA_LAUNCH_BLOCKING.
  if (is_rewritten) report_failures();
  return is_done;
}

}  // namespace

CUresult dispatch(const Launch& launch, const std::function<CUresult()>& original) {
  if (dropped_launch_stream) {
    *dropped_launch_stream = launch.config.hStream;
    return CUDA_SUCCESS;
  }
  const Kernel* kernel = kernel_for(launch.handle, launch.config.hStream);
  if (!kernel) return original();
  const auto run = [&] {
    const Passage passage(needs_verifying(*kernel) ? Passage::Kind::alone : Passage::Kind::shared);
    if (!count_unless_redirected(*kernel))
      return apply_on_stream(launch, *kernel, original) ? CUDA_SUCCESS : original();
    if (needs_counting_only(*kernel)) counters_by_handle.insert(launch.handle, kernel->counter);
    return original();
  };
  return kernel->is_inspected ? kObservers.on_launch(launch, *kernel, run) : run();
}

bool dispatch_node(const Launch& launch, CUcontext context, const Recorder& record) {
  const Kernel* kernel = kernel_for(launch.handle, context);
  if (!kernel) return false;
  if (kernel->is_inspected) kObservers.on_node(*kernel);
  if (!kernel->redirects || is_vouched(*kernel)) {
    (is_vouched(*kernel) ? kernel->vouched_counter : kernel->node_counter)->add();
    return false;
  }
  const auto place = [&](const Kernel& planned, const Plan& plan) {
    go_unverified(planned, "they were put into a graph", [&] {
      in_context(context, [&](DeviceContext& device) { record(planned, plan, device); });
    });
    return true;
  };
  return apply_remedy(launch, *kernel, {true, [&] { return judged_by_code(launch.handle, context); }, place});
}

[[gnu::hot]] Vouching::Vouching() { ++vouching; }
[[gnu::hot]] Vouching::~Vouching() { --vouching; }

std::optional<CUstream> stream_used_by(const std::function<void()>& call) {
  std::optional<CUstream> stream;
  const auto stop_dropping = [](std::optional<CUstream>*) { dropped_launch_stream = nullptr; };
  const std::unique_ptr<std::optional<CUstream>, decltype(stop_dropping)> dropping(&stream, stop_dropping);
  dropped_launch_stream = &stream;
  call();
  return stream;
}

}  // namespace detshim
