#include "interpose/launch/waiting.h"

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/lasting.h"
#include "runtime/driver.h"

namespace detshim {
namespace {

constinit std::atomic<bool> has_waiting_work{false};
constinit std::atomic<int> captures{0};
// No capture begins while a wait is starting.
constinit std::mutex starting;

// The driver has no wait with a limit, so another thread does the waiting. That holds up no launch.
// std::future will not do, for the reason in once.h.
class Wait {
 public:
  static std::shared_ptr<Wait> start(CUcontext context) {
    auto wait = std::make_shared<Wait>();
    std::thread([wait, context] {
      CUresult status = driver().CtxPushCurrent(context);
      if (status == CUDA_SUCCESS) status = driver().CtxSynchronize();
      const std::scoped_lock lock(wait->mutex_);
      wait->status_ = status;
      wait->ended_.notify_all();
    }).detach();
    return wait;
  }

  // It is less patient each time, so that work which never ends holds the program up only at first.
  std::optional<CUresult> status() {
    std::unique_lock lock(mutex_);
    ended_.wait_for(lock, std::exchange(patience_, patience_ / 8), [this] { return status_.has_value(); });
    return status_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  std::optional<CUresult> status_;
  std::chrono::milliseconds patience_ = kPatience;
};

}  // namespace

void note_waiting_work() { has_waiting_work.store(true, std::memory_order_relaxed); }
bool may_hold_waiting_work() { return has_waiting_work.load(std::memory_order_relaxed); }
bool is_any_capturing() { return captures.load() > 0; }

CUresult begin_capture(const std::function<CUresult()>& call) {
  const std::scoped_lock lock(starting);
  const CUresult status = call();
  if (status == CUDA_SUCCESS) ++captures;
  return status;
}

// One that was broken ends too.
CUresult end_capture(const std::function<CUresult()>& call) {
  const CUresult status = call();
  if (status == CUDA_SUCCESS || status == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
      status == CUDA_ERROR_STREAM_CAPTURE_UNJOINED)
    --captures;
  return status;
}

bool wait_for_gpu() {
  auto& latest = immortal<std::map<CUcontext, std::shared_ptr<Wait>>>();
  const std::scoped_lock lock(starting);
  if (is_any_capturing()) return false;
  if (!may_hold_waiting_work()) {
    check(driver().CtxSynchronize(), "wait for the GPU");
    return true;
  }
  CUcontext context = nullptr;
  check(driver().CtxGetCurrent(&context), "get the current context");
  std::shared_ptr<Wait>& wait = latest[context];
  if (wait && !wait->status()) return false;
  wait = Wait::start(context);
  const auto status = wait->status();
  check(status.value_or(CUDA_SUCCESS), "wait for the GPU");
  return status.has_value();
}

}  // namespace detshim
