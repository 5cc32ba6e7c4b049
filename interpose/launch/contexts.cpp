#include "interpose/launch/contexts.h"

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/formatted.h"
#include "base/lasting.h"
#include "base/once.h"
#include "interpose/launch/gate.h"
#include "interpose/launch/kernel.h"
#include "interpose/launch/observers.h"
#include "interpose/loader/modules.h"
#include "interpose/report/log.h"
#include "interpose/report/report_file.h"
#include "interpose/report/startup.h"
#include "interpose/report/summary.h"
#include "kernel_db/arguments.h"

namespace detshim {
namespace {

struct State {
  std::atomic<bool> claimed{false};
  Once once;
  std::optional<DeviceContext> device;
  std::string failure;

  // The context must be current.
  void set_up() {
    once([this] {
      try {
        const Stopwatch watch;
        const RelaxedCapture relaxed;
        device.emplace(settings().scratch_bytes);
        log(LogLevel::debug, formatted("{:.2f} ms: set up a context with {} bytes of scratch",
                                       watch.milliseconds(), device->scratch().capacity()));
      } catch (const DriverError& error) {
        failure = error.what();
      }
    });
  }
};

// Keyed by id, since handles are used again.
struct Contexts {
  std::mutex mutex;
  std::map<unsigned long long, std::shared_ptr<State>> states;
  std::map<CUdevice, unsigned long long> primaries;
  std::map<CUdevice, std::string> models;
};

Contexts& contexts() { return immortal<Contexts>(); }

unsigned long long id_of(CUcontext context) {
  unsigned long long id = 0;
  check(driver().CtxGetId(context, &id), "identify a context");
  return id;
}

std::shared_ptr<State> state_of(CUcontext context) {
  const unsigned long long id = id_of(context);
  const std::scoped_lock lock(contexts().mutex);
  auto& state = contexts().states[id];
  if (!state) state = std::make_shared<State>();
  return state;
}

constinit std::atomic<int> first_architecture{0};
constinit std::atomic<bool> is_mixed{false};

// A CUkernel is one handle for all GPUs, so what was known of it no longer holds.
void note_architecture() {
  const int architecture = architecture_in(nullptr);
  int first = 0;
  if (!first_architecture.compare_exchange_strong(first, architecture) && first != architecture &&
      !is_mixed.exchange(true))
    forget_handles();
}

void note_gpu() {
  CUdevice device = 0;
  std::array<char, 256> name{};
  if (driver().CtxGetDevice(&device) != CUDA_SUCCESS ||
      driver().DeviceGetName(name.data(), name.size(), device) != CUDA_SUCCESS)
    return;
  int multiprocessors = 0;
  driver().DeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  {
    const std::scoped_lock lock(contexts().mutex);
    contexts().models[device] = formatted("{}, {} multiprocessors", name.data(), multiprocessors);
  }
  // By model and not by number, since ranks on equal GPUs are comparable.
  note_setup(formatted("gpu sm_{}", architecture_of(device)), name.data());
  if (const auto module = module_at(reinterpret_cast<const void*>(driver().CtxGetDevice)))
    note_library(module->path);
}

}  // namespace

void prepare_context(CUcontext context) {
  start_up();
  if (!context) check(driver().CtxGetCurrent(&context), "get the current context");
  if (!context) return;
  const auto state = state_of(context);
  if (state->claimed.exchange(true)) return;
  const ContextScope scope(context);
  note_architecture();
  note_gpu();
  if (settings().mode != Mode::audit || is_hunting()) state->set_up();
}

bool has_mixed_gpus() { return is_mixed.load(std::memory_order_relaxed); }

int architecture_in(CUcontext context) {
  if (!context) check(driver().CtxGetCurrent(&context), "get the current context");
  if (!context) return first_architecture.load();
  const ContextScope scope(context);
  return architecture_of(current_device());
}

std::string gpu_model() {
  std::unique_lock lock(contexts().mutex);
  const auto models = contexts().models;
  lock.unlock();
  if (models.empty()) return "no GPU";
  CUdevice device = 0;
  const bool is_known = driver().CtxGetDevice(&device) == CUDA_SUCCESS && models.contains(device);
  return is_known ? models.at(device) : models.begin()->second;
}

void mark_primary(CUcontext context, CUdevice device) {
  const unsigned long long id = id_of(context);
  const std::scoped_lock lock(contexts().mutex);
  contexts().primaries[device] = id;
}

void forget_context(CUcontext context) {
  const unsigned long long id = id_of(context);
  const std::scoped_lock lock(contexts().mutex);
  contexts().states.erase(id);
}

void forget_primary_context(CUdevice device) {
  unsigned flags = 0;
  int active = 0;
  check(driver().DevicePrimaryCtxGetState(device, &flags, &active), "get a primary context's state");
  const std::scoped_lock lock(contexts().mutex);
  const auto primary = contexts().primaries.find(device);
  if (!active && primary != contexts().primaries.end()) contexts().states.erase(primary->second);
}

void in_context(CUcontext context, const std::function<void(DeviceContext&)>& work) {
  if (!context) check(driver().CtxGetCurrent(&context), "get the current context");
  if (!context) throw Declined("no context is current");
  const ContextScope scope(context);
  const auto state = state_of(context);
  state->set_up();
  if (!state->device) throw Declined(state->failure);
  work(*state->device);
}

void enqueue(CUstream stream, const std::function<void(Queue&)>& work) {
  const Passage passage;
  CUcontext context = nullptr;
  check(driver().StreamGetCtx(stream, &context), "get a stream's context");
  in_context(context, [&](DeviceContext& device) {
    Queue queue(device, stream);
    work(queue);
  });
}

void count_if_slowed(const Queue& queue) {
  if (!queue.ran_short()) return;
  tally(Outcome::slowed, "replacements short of scratch", "same results, far slower; raise DETSHIM_SCRATCH")
      .add();
}

void enqueue_replacement(CUstream stream, const std::function<void(Queue&)>& work) {
  enqueue(stream, [&work](Queue& queue) {
    work(queue);
    count_if_slowed(queue);
  });
}

}  // namespace detshim
