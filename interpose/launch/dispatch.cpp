#include "interpose/launch/dispatch.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <tuple>
#include <variant>
#include <vector>

#include "formats/settings.h"
#include "interpose/inspect/inspection.h"
#include "interpose/launch/contexts.h"
#include "interpose/launch/gate.h"
#include "interpose/launch/kernels.h"
#include "interpose/launch/rewrites.h"
#include "interpose/launch/verify.h"
#include "interpose/report/startup.h"
#include "replacements/replacements.h"

namespace detshim {
namespace {

constexpr char kMismatch[] = "its replacement gives another result, so the original's was kept";

constinit thread_local int vouching = 0;

// A replacement runs in plain stream order, so it can do without hints and the original's own grid shape. It
// cannot stand in for an attribute that signals something else.
void check_attributes(std::span<const CUlaunchAttribute> attributes) {
  constexpr int kPreferredClusterDimension = 11;  // newer than the oldest supported cuda.h
  constexpr int kPreferredCarveout = 14;
  for (const CUlaunchAttribute& attribute : attributes) {
    const int id = attribute.id;
    const bool is_hint =
        id <= CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN && id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT;
    if (!is_hint && id != kPreferredClusterDimension && id != kPreferredCarveout) {
      throw Declined(fmt::format("it was launched with attribute {}, which a replacement cannot honour", id));
    }
  }
}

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
// A driver error goes to the program: once part of a replacement is enqueued, the original must not run.
bool redirect(const Launch& launch, const Kernel& kernel, const std::function<CUresult()>& original) {
  // The driver rejects an empty grid, and the program may count on that.
  if (launch.grid_blocks() == 0) {
    kernel.count_as(Outcome::clean, "its grid is empty");
    return false;
  }
  if (kernel.trial && kernel.trial->has_failed) {
    kernel.count_as(Outcome::mismatch, kMismatch);
    return false;
  }
  try {
    check_attributes(launch.attributes());
    if (kernel.rewritten) {
      launch_rewritten(launch, kernel);
      kernel.counter->add();
      return true;
    }
    const auto addresses = parameter_addresses(launch, kernel);
    const Arguments arguments(kernel.match, kernel.sizes, addresses, launch.shape());
    const Plan plan = plan_replacement(arguments);
    const auto replacement = [&] {
      enqueue_replacement(launch.config.hStream, [&](Queue& queue) {
        const Launch whole{launch.handle, launch.config, const_cast<void**>(addresses.data()), nullptr};
        queue.stand_in_for(whole);
        plan.enqueue(queue);
      });
    };
    if (!needs_verifying(kernel)) {
      replacement();
    } else if (!run_both(kernel, plan.footprints, launch.config.hStream, replacement, original)) {
      kernel.count_as(Outcome::mismatch, kMismatch);
      return true;
    }
  } catch (const Declined& declined) {
    kernel.count_as(
        !kernel.rewritten && kernel.match.signature->harmless ? Outcome::vouched : Outcome::not_fixed,
        declined.what());
    return false;
  } catch (const DriverError& error) {
    // Many programs never look at a launch's status.
    tally(Outcome::not_fixed, family_of(kernel.symbol),
          fmt::format("its launch failed, leaving no result: {}", error.what()))
        .add();
    throw;
  }
  kernel.counter->add();
  return true;
}

}  // namespace

std::vector<const void*> parameter_addresses(const Launch& launch, const Kernel& kernel) {
  std::vector<const void*> addresses(kernel.sizes.size());
  if (addresses.empty() || (launch.parameters && !launch.extra)) {
    std::copy_n(launch.parameters, addresses.size(), addresses.begin());
    return addresses;
  }
  const char* buffer = nullptr;
  std::size_t size = 0;
  for (void** item = launch.extra; item && *item != CU_LAUNCH_PARAM_END; item += 2) {
    const auto tag = reinterpret_cast<std::uintptr_t>(item[0]);
    if (tag == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = static_cast<const char*>(item[1]);
    if (tag == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) size = *static_cast<const std::size_t*>(item[1]);
  }
  if (launch.parameters || !buffer || size < kernel.offsets.back() + kernel.sizes.back()) {
    throw Declined("its arguments are missing, cut short or given twice");
  }
  for (std::size_t i = 0; i < addresses.size(); ++i) addresses[i] = buffer + kernel.offsets[i];
  return addresses;
}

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
      return redirect(launch, *kernel, original) ? CUDA_SUCCESS : original();
    if (needs_counting_only(*kernel)) counters_by_handle.insert(launch.handle, kernel->counter);
    return original();
  };
  return kernel->is_inspected ? inspect::on_launch(launch, *kernel, run) : run();
}

const Kernel* count_node_unless_rewritten(CUfunction handle, CUcontext context) {
  const Kernel* kernel = kernel_for(handle, context);
  if (kernel && inspect::is_hunting()) inspect::note_skip(kernel->symbol, "it was put into a graph");
  if (!kernel || (kernel->rewritten && !is_vouched(*kernel))) return kernel;
  (is_vouched(*kernel) ? kernel->vouched_counter : kernel->node_counter)->add();
  return nullptr;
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
