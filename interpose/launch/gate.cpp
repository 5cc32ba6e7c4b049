#include "interpose/launch/gate.h"

#include <atomic>
#include <shared_mutex>

#include "base/lasting.h"
#include "interpose/launch/kernel.h"
#include "interpose/launch/waiting.h"

namespace detshim {
namespace {

constinit std::atomic<bool> shares_memory{false};
constinit thread_local int depth = 0;
constinit thread_local bool is_alone = false;

std::shared_timed_mutex& gate() { return immortal<std::shared_timed_mutex>(); }

}  // namespace

Passage::Passage(Kind kind) : is_outermost_(depth++ == 0) {
  if (!is_outermost_) return;
  is_alone = kind == Kind::alone && gate().try_lock_for(kPatience);
  // Launches that are only counted take no passage, and that right is given out inside one.
  is_alone ? counters_by_handle.clear() : gate().lock_shared();
}

Passage::~Passage() {
  --depth;
  if (is_outermost_) std::exchange(is_alone, false) ? gate().unlock() : gate().unlock_shared();
}

void note_shared_memory() { shares_memory.store(true); }

void require_gpu_alone() {
  if (is_any_capturing()) throw Declined("a graph was being captured");
  if (shares_memory.load()) throw Declined("the process shares GPU memory with another");
  if (!is_alone || !wait_for_gpu())
    throw Declined("other work on the GPU did not end, and may be waiting for it");
}

}  // namespace detshim
